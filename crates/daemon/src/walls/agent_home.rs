//! The directory that an agent has in the place of the user's own, such as `~/.claude`.
//!
//! The user's stays read-only as a whole, so no setting or hook can be put there, whether or not
//! Reveille knows its name. The one in its place has links to the settings and conversations there,
//! and a copy of the login.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reveille_agents::own_files::variables_named_in;
use reveille_agents::{AGENTS, Profile};
use reveille_config::{Config, Program};
use reveille_core::settings::WorkerSpec;
use reveille_sandbox::{Access, Furnishing, Login, Policy};

pub(super) struct AgentHome {
    profile: &'static Profile,
    /// The variable that moves `root`.
    variable: &'static str,
    root: PathBuf,
    /// The login file, from `root`.
    login: &'static Path,
    notes: Option<PathBuf>,
    config_dir: Option<PathBuf>,
    /// Settings that are in no file.
    inline_settings: Vec<String>,
}

/// Where every agent keeps its files, for the user and for each worker.
pub(super) fn all(config: &Config, users_home: &Path) -> BTreeSet<PathBuf> {
    let usual = |name: &str| (name == "HOME").then(|| users_home.into());
    let inherited = |name: &str| std::env::var_os(name);
    let users =
        AGENTS.iter().flat_map(|it| [AgentHome::find(it, usual), AgentHome::find(it, inherited)]);
    // Workers of one table differ only in their directories, and there may be thousands.
    let mut workers = Vec::from_iter(super::workers(config));
    workers.dedup_by(|one, other| {
        one.spec.agent == other.spec.agent && one.program.has_variables_of(other.program)
    });
    let workers = workers.into_iter().map(|worker| AgentHome::of(worker.spec, worker.program));
    users.chain(workers).flatten().flat_map(|home| home.places()).collect()
}

impl AgentHome {
    /// `None` for an agent whose files Reveille does not know.
    pub(super) fn of(spec: &WorkerSpec, program: &Program) -> Option<Self> {
        let profile = reveille_agents::profile(spec.agent.as_str()).ok()?;
        let mut home = Self::find(profile, |name| program.variable(name))?;
        let content =
            program.variable("OPENCODE_CONFIG_CONTENT").filter(|_| home.config_dir.is_some());
        home.inline_settings.extend(content.and_then(|text| text.into_string().ok()));
        home.inline_settings.extend(program.args.iter().cloned());
        Some(home)
    }

    fn find(
        profile: &'static Profile,
        value_of: impl Fn(&str) -> Option<OsString>,
    ) -> Option<Self> {
        let ([variable, usual, login], files) = (profile.login_file?, profile.own_files);
        let path = |name| value_of(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let (home, moved) = (path("HOME")?, path(variable));
        let configs = path("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        Some(Self {
            profile,
            variable,
            login: Path::new(login),
            notes: files.notes.map(|[name, _]| moved.as_ref().unwrap_or(&home).join(name)),
            root: moved.unwrap_or_else(|| home.join(usual)),
            config_dir: files.config_dir.map(|name| configs.join(name)),
            inline_settings: Vec::new(),
        })
    }

    /// The directory that has the login file, if the agent's root were this.
    fn dir_under(&self, root: &Path) -> PathBuf {
        root.join(self.login).with_file_name("").components().collect()
    }

    fn places(&self) -> Vec<PathBuf> {
        let others = self.notes.iter().chain(&self.config_dir).cloned();
        others.chain([self.dir_under(&self.root)]).collect()
    }

    /// `account` is the directory for all that the sandboxes of its account keep, and `users_dir`
    /// where the agent starts, if that is not a workspace.
    pub(super) fn give(&self, policy: &mut Policy, account: &Path, users_dir: Option<&Path>) {
        let (files, users) = (self.profile.own_files, self.dir_under(&self.root));
        // Claude Code takes a lock beside its directory.
        let around = account.join(self.profile.name);
        let (root, own) = (around.join("home"), self.dir_under(&around.join("home")));
        policy.provide(&around);
        policy.provide(&own);
        policy.environment.set.insert(self.variable.to_owned(), root.display().to_string());
        policy.set(Access::Read, self.places());
        policy.made.extend(self.config_dir.clone());
        if let Some([name, text]) = files.required_file {
            let local = users_dir.zip(files.config_dir).map(|(dir, it)| dir.join(format!(".{it}")));
            let dirs = self.config_dir.iter().chain(&local);
            policy.written.extend(dirs.map(|dir| (dir.join(name), text.to_owned())));
        }
        policy.login = Some(Login {
            users: self.root.join(self.login),
            copy: root.join(self.login),
            agreed: around.with_extension("login"),
        });

        files.conversations.iter().for_each(|name| policy.provide(&users.join(name)));
        policy.made.extend(files.programs.iter().chain(files.hidden).map(|name| users.join(name)));
        policy.set(Access::Hidden, files.hidden.iter().map(|name| users.join(name)));
        policy.set(Access::Protected, files.programs.iter().map(|name| users.join(name)));
        // A link to a file that is missing reads as a missing file, and cannot be written through.
        let settings =
            files.settings.iter().filter(|it| !it.ends_with('/') || users.join(it).is_dir());
        let link = |name: &str| Furnishing::Link { at: own.join(name), to: users.join(name) };
        let linked = settings.chain(files.conversations).map(|name| name.trim_end_matches('/'));
        policy.furnishings.extend(linked.map(link));
        policy.furnishings.extend(self.notes.clone().zip(files.notes).map(
            |(of, [name, trusted])| Furnishing::Copy {
                at: own.join(name),
                of,
                keeping: trusted.to_owned(),
            },
        ));
        if files.shares_its_directory {
            let beside = entries(&self.root).filter(|path| *path != users);
            let link = |to: PathBuf| Some(Furnishing::Link { at: root.join(to.file_name()?), to });
            policy.furnishings.extend(beside.filter_map(link));
        }
        policy.environment.own.extend(files.variables.iter().map(|name| (*name).to_owned()));
        policy.environment.own.extend(self.named_variables(&users));
    }

    fn named_variables(&self, users: &Path) -> BTreeSet<String> {
        let settings = self.profile.own_files.settings.iter().map(|name| users.join(name));
        let files = settings
            .chain(self.notes.clone())
            .chain(self.config_dir.iter().flat_map(|dir| entries(dir)));
        // Instructions in prose may speak of any variable.
        let files = files.filter(|path| path.extension().is_some_and(|it| it != "md"));
        let texts = files.filter_map(|path| std::fs::read_to_string(path).ok());
        let names =
            |text: String| Vec::from_iter(variables_named_in(&text).into_iter().map(str::to_owned));
        let named = texts.chain(self.inline_settings.iter().cloned()).flat_map(names);
        named.filter(|name| std::env::var_os(name).is_some()).collect()
    }
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
