//! What `make TARGET` or `npm run TARGET` stands for, apart from the rest of its file.

use std::collections::BTreeSet;

use super::command::Command;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: [&str; 2] = ["justfile", "Justfile"];
const PACKAGE: &str = "package.json";

/// Whether a file of this name can say what a command such as `make test` runs.
pub fn is_recipe_file(path: &str) -> bool {
    let name = crate::work::file_name(path);
    name == PACKAGE
        || MAKEFILES.contains(&name)
        || JUSTFILES.contains(&name)
        || name.ends_with(".mk")
}

/// A command that runs what a file tells it to.
pub(super) struct Invocation<'a> {
    format: Format,
    pub(super) dir: &'a str,
    /// The names that the file may have.
    pub(super) files: Vec<&'a str>,
    targets: Vec<&'a str>,
}

enum Format {
    Make,
    Package,
}

/// The part of a file that some targets use.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Recipe {
    pub(super) commands: Vec<String>,
    /// The lines that set the variables in those commands.
    settings: Vec<String>,
}

impl<'a> Invocation<'a> {
    pub(super) fn of(command: &'a Command) -> Option<Self> {
        const DIR: [&str; 5] = ["-C", "--directory", "--prefix", "--cwd", "--dir"];
        let dir = command.option(&DIR).unwrap_or(".");
        let with_value = [&DIR[..], &["-f", "--file"]].concat();
        let is_target = |word: &&str| !word.contains('=') && word.parse::<u32>().is_err();
        let targets: Vec<&str> = command.operands(&with_value).filter(is_target).collect();
        let (format, files, targets) = match command.program() {
            "make" | "gmake" => {
                let files = command.option(&["-f", "--file"]).map_or(MAKEFILES.into(), |f| vec![f]);
                (Format::Make, files, targets)
            }
            "just" => (Format::Make, JUSTFILES.into(), targets),
            "npm" | "yarn" | "pnpm" | "bun" => {
                let script = targets.into_iter().find(|word| !word.starts_with("run"))?;
                (Format::Package, vec![PACKAGE], vec![if script == "t" { "test" } else { script }])
            }
            _ => return None,
        };
        Some(Self { format, dir, files, targets })
    }

    pub(super) fn recipe_in(&self, text: &str) -> Recipe {
        match self.format {
            Format::Make => make_recipe(text, &self.targets),
            Format::Package => package_recipe(text, &self.targets),
        }
    }
}

fn package_recipe(text: &str, scripts: &[&str]) -> Recipe {
    let package: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let names = scripts.iter().flat_map(|name| ["pre", "", "post"].map(|at| format!("{at}{name}")));
    let commands = names.filter_map(|name| Some(package["scripts"][name].as_str()?.to_owned()));
    Recipe { commands: commands.collect(), settings: Vec::new() }
}

struct MakeRule<'a> {
    targets: Vec<&'a str>,
    prerequisites: Vec<&'a str>,
    commands: Vec<&'a str>,
}

/// The commands of the targets and of the rules that they depend on. A list of source files can
/// grow without changing this.
fn make_recipe(text: &str, targets: &[&str]) -> Recipe {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let rules = make_rules(&text);
    let mut wanted = targets.to_vec();
    if wanted.is_empty() {
        let mut all = rules.iter().flat_map(|rule| &rule.targets);
        wanted.extend(all.find(|target| !target.starts_with('.')));
    }
    let (mut commands, mut seen) = (Vec::new(), BTreeSet::new());
    while let Some(target) = wanted.pop() {
        if seen.insert(target) {
            for rule in rules.iter().filter(|rule| rule.targets.contains(&target)) {
                commands.extend(rule.commands.iter().map(|command| (*command).to_owned()));
                wanted.extend(&rule.prerequisites);
            }
        }
    }
    let is_setting = |line: &&str| {
        let name =
            line.split_once('=').map(|(name, _)| name.trim_end_matches([' ', ':', '?', '+']));
        let is_used = |name| {
            let uses = [format!("$({name})"), format!("${{{name}}}")];
            commands.iter().any(|command| uses.iter().any(|used| command.contains(used)))
        };
        line.starts_with(".IGNORE") || name.is_some_and(|name| name == "SHELL" || is_used(name))
    };
    let settings = text.lines().filter(is_setting).map(str::to_owned).collect();
    Recipe { commands, settings }
}

fn make_rules(text: &str) -> Vec<MakeRule<'_>> {
    let mut rules: Vec<MakeRule> = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        if line.starts_with(['\t', ' ']) {
            let command = Some(line.trim().trim_start_matches('@')).filter(|line| !line.is_empty());
            rules.last_mut().into_iter().for_each(|rule| rule.commands.extend(command));
        } else if let Some((targets, rest)) = line.split_once(':')
            && !targets.contains('=')
            && !rest.starts_with('=')
        {
            let rest = rest.split('#').next().unwrap_or(rest);
            let (prerequisites, command) = rest.split_once(';').unzip();
            rules.push(MakeRule {
                targets: targets.split_whitespace().collect(),
                prerequisites: prerequisites.unwrap_or(rest).split_whitespace().collect(),
                commands: command.map(str::trim).into_iter().collect(),
            });
        }
    }
    rules
}
