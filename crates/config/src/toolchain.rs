//! Telling from a project's files how it is set up and tested. Nothing is run.

use std::path::Path;

use serde_json::Value;

use crate::text_file;

/// One build tool's commands, for `setup` and `verify`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolchain {
    /// The file that shows it.
    pub marker: &'static str,
    pub setup: Option<String>,
    pub verify: String,
}

/// Each that the directory has. A runner such as `make` counts only if there is no other, as it
/// usually calls one of them, and says nothing of what must be installed first.
pub fn find(dir: &Path) -> Vec<Toolchain> {
    let files = Files(dir);
    let languages = [rust, node, python, go, ruby, java, others];
    let found: Vec<Toolchain> = languages.iter().filter_map(|look| look(&files)).collect();
    if found.is_empty() { Vec::from_iter(runner(&files)) } else { found }
}

struct Files<'a>(&'a Path);

impl Files<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn first(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.has(name))
    }

    /// Empty if it cannot be read.
    fn text(&self, name: &str) -> String {
        text_file::read(&self.0.join(name)).unwrap_or_default()
    }

    fn has_extension(&self, extensions: &[&str]) -> bool {
        let entries = self.0.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).any(|path| {
            extensions.iter().any(|its| path.extension().is_some_and(|found| found == *its))
        })
    }
}

fn toolchain(marker: &'static str, setup: Option<&str>, verify: &str) -> Option<Toolchain> {
    Some(Toolchain { marker, setup: setup.map(str::to_owned), verify: verify.to_owned() })
}

fn rust(files: &Files) -> Option<Toolchain> {
    let marker = files.first(&["Cargo.toml"])?;
    let is_workspace = files.text(marker).lines().any(|line| line.trim() == "[workspace]");
    toolchain(marker, None, if is_workspace { "cargo test --workspace" } else { "cargo test" })
}

fn go(files: &Files) -> Option<Toolchain> {
    toolchain(files.first(&["go.mod"])?, None, "go test ./...")
}

fn node(files: &Files) -> Option<Toolchain> {
    let marker = "package.json";
    let package: Value = serde_json::from_str(&files.text(marker)).ok()?;
    // `npm init` writes a script that only fails.
    package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let needs_packages = ["dependencies", "devDependencies", "workspaces"].iter().any(|key| {
        package.get(key).is_some_and(|list| list.as_object().is_none_or(|names| !names.is_empty()))
    });
    let locks = ["pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json"];
    let (setup, verify) = match files.first(&locks) {
        Some("pnpm-lock.yaml") => ("pnpm install --frozen-lockfile", "pnpm test"),
        Some("yarn.lock") if files.has(".yarnrc.yml") => ("yarn install --immutable", "yarn test"),
        Some("yarn.lock") => ("yarn install --frozen-lockfile", "yarn test"),
        Some("bun.lock" | "bun.lockb") => ("bun install --frozen-lockfile", "bun run test"),
        Some(_) => ("npm ci", "npm test"),
        // A lock file that `setup` made would be committed with the first task.
        None => ("npm install --no-package-lock", "npm test"),
    };
    toolchain(
        marker,
        Some(setup).filter(|_| needs_packages || files.first(&locks).is_some()),
        verify,
    )
}

fn python(files: &Files) -> Option<Toolchain> {
    let marks = [
        "uv.lock",
        "poetry.lock",
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "pytest.ini",
        "conftest.py",
    ];
    let marker = files.first(&marks)?;
    // A project in another language may have one of these only for its docs or its linter.
    let mentions_pytest = marks.iter().any(|name| files.text(name).contains("pytest"));
    let has_tests = |dir| Files(&files.0.join(dir)).has_extension(&["py"]);
    if !mentions_pytest
        && !files.has("pytest.ini")
        && !["tests", "test", "."].into_iter().any(has_tests)
    {
        return None;
    }
    match marker {
        "uv.lock" => {
            return toolchain(
                marker,
                Some("uv sync --frozen"),
                "uv run --frozen --with pytest pytest",
            );
        }
        "poetry.lock" => return toolchain(marker, Some("poetry install"), "poetry run pytest"),
        _ => {}
    }
    let lists = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"];
    let mut wanted: Vec<String> =
        lists.iter().filter(|name| files.has(name)).map(|name| format!("-r {name}")).collect();
    let is_package = files.has("setup.py") || files.text("pyproject.toml").contains("[project]");
    wanted.extend(is_package.then(|| "-e .".to_owned()));
    if wanted.is_empty() {
        return toolchain(marker, None, "python3 -m pytest");
    }
    // Each workspace needs its own, or its tests would import the code in the user's checkout.
    let setup = format!(
        "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -q {} pytest",
        wanted.join(" ")
    );
    toolchain(marker, Some(&setup), ".venv/bin/python -m pytest")
}

fn ruby(files: &Files) -> Option<Toolchain> {
    let marker = files.first(&["Gemfile"])?;
    let verify = match files.first(&["spec", "bin/rails", "Rakefile"])? {
        "spec" => "bundle exec rspec",
        "bin/rails" => "bin/rails test",
        _ => "bundle exec rake test",
    };
    toolchain(marker, Some("bundle install"), verify)
}

fn java(files: &Files) -> Option<Toolchain> {
    let marker = files.first(&["pom.xml", "build.gradle.kts", "build.gradle"])?;
    let verify = match (marker, files.first(&["mvnw", "gradlew"])) {
        ("pom.xml", Some("mvnw")) => "./mvnw -B test",
        ("pom.xml", _) => "mvn -B test",
        (_, Some("gradlew")) => "./gradlew --no-daemon test",
        (_, _) => "gradle --no-daemon test",
    };
    toolchain(marker, None, verify)
}

fn others(files: &Files) -> Option<Toolchain> {
    match files.first(&["mix.exs", "Package.swift", "phpunit.xml", "phpunit.xml.dist", "deno.json"])
    {
        Some(marker @ "mix.exs") => toolchain(marker, Some("mix deps.get"), "mix test"),
        Some(marker @ "Package.swift") => toolchain(marker, None, "swift test"),
        Some(marker @ "deno.json") => toolchain(marker, None, "deno test"),
        Some(marker) => toolchain(marker, Some("composer install"), "vendor/bin/phpunit"),
        None if files.has_extension(&["sln", "slnx", "csproj"]) => {
            toolchain("a .NET project", None, "dotnet test")
        }
        None => None,
    }
}

fn runner(files: &Files) -> Option<Toolchain> {
    for (program, names) in [
        ("make", ["GNUmakefile", "Makefile", "makefile"]),
        ("just", ["justfile", "Justfile", ".justfile"]),
    ] {
        let Some(marker) = files.first(&names) else { continue };
        let text = files.text(marker);
        let targets = text
            .lines()
            .filter_map(|line| line.split_once(':').filter(|(_, rest)| !rest.starts_with('=')));
        let targets: Vec<&str> = targets
            .filter(|(names, _)| !names.starts_with(['\t', ' ', '#']))
            .flat_map(|(names, _)| names.split(' '))
            .collect();
        if let Some(target) = ["test", "check"].into_iter().find(|name| targets.contains(name)) {
            return toolchain(marker, None, &format!("{program} {target}"));
        }
    }
    let build =
        "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure";
    toolchain(files.first(&["CMakeLists.txt"])?, None, build)
}
