//! Real toolchains inside, with no config but the user's own. Each takes a package from a
//! registry, or a repository, that the test has made.

use std::process::Stdio;

use super::*;

const PACKAGES: &str = r#"
mkdir -p ~/packages/{crate/src,npm,wheel/dep-1.dist-info,go/example.com/dep/@v,module/example.com/dep@v1.0.0} ~/.cargo
cd ~/packages/crate; printf '[package]\nname = "dep"\nversion = "1.0.0"\n' > Cargo.toml
echo 'pub const NAME: &str = "cargo";' > src/lib.rs
git init -q; git add .; git -c user.name=t -c user.email=t@localhost commit -qm dep
printf '[alias]\ngo = "run --quiet"\n' > ~/.cargo/config.toml
cd ../npm; mkdir package; echo '{"name": "dep", "version": "1.0.0"}' > package/package.json
echo 'module.exports = "npm"' > package/index.js; tar czf dep.tgz package
printf 'audit=false\nfund=false\nupdate-notifier=false\nsave-exact=true\n//registry.example/:_authToken=made-up\n' > ~/.npmrc
cd ../wheel; echo 'NAME = "pip"' > dep.py; : > dep-1.dist-info/RECORD
printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' > dep-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > dep-1.dist-info/WHEEL
python3 -m zipfile -c dep-1-py3-none-any.whl dep.py dep-1.dist-info
cd ../module; dep=example.com/dep@v1.0.0; proxy=../go/example.com/dep/@v
echo 'module example.com/dep' | tee $dep/go.mod > $proxy/v1.0.0.mod; echo '{"Version": "v1.0.0"}' > $proxy/v1.0.0.info
printf 'package dep\nconst Name = "go"\n' > $dep/dep.go
python3 -c "import zipfile; z = zipfile.ZipFile('$proxy/v1.0.0.zip', 'w'); z.write('$dep/go.mod'); z.write('$dep/dep.go'); z.close()"
go env -w GOPROXY=file://$HOME/packages/go GOSUMDB=off"#;

const BUILDS: &str = r#"
mkdir src; echo 'fn main() { println!("{}", dep::NAME) }' > src/main.rs
printf '[workspace]\n[package]\nname = "app"\nedition = "2021"\n[dependencies]\ndep.git = "file://%s"\n' ~/packages/crate > Cargo.toml
cargo go
echo {} > package.json; npm install --silent ~/packages/npm/dep.tgz; node -p 'require("dep")'
test "$(npm config get save-exact)" = true
python3 -m pip install --quiet --no-index --find-links ~/packages/wheel --target site dep
PYTHONPATH=site python3 -c 'import dep; print(dep.NAME)'
printf 'module app\ngo 1.19\nrequire example.com/dep v1.0.0\n' > go.mod
printf 'package main\nimport "example.com/dep"\nfunc main() { println(dep.Name) }\n' > main.go
go mod tidy; go run . 2>&1"#;

#[test]
fn cargo_npm_pip_and_go_build_with_a_dependency() {
    let mut fleet = sandbox();
    let found = |script| {
        let said =
            Command::new("sh").args(["-c", script]).stderr(Stdio::inherit()).output().unwrap();
        String::from_utf8(said.stdout).unwrap().trim().to_owned()
    };
    let (rust, node) = (found("rustc --print sysroot"), found("dirname $(command -v npm)"));
    fleet.set("PATH", format!("{rust}/bin:/usr/bin:/bin:{node}"));
    fleet.sh(PACKAGES);
    fleet.write("reveille.toml", WALLED);
    let in_home = || fleet.sh("find ~ | sort");
    let before = in_home();

    assert_eq!(inside(&fleet, BUILDS).ok(), "cargo\nnpm\npip\ngo\n");

    assert_eq!(in_home(), before);
}
