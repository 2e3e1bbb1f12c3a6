//! Where systems and programs usually keep things. `docs/sandbox.md` sums these lists up.

use std::env;
use std::path::{Path, PathBuf};

/// Under a home directory.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    // Keys, and the agents that hold them.
    ".ssh", ".gnupg", ".1password", ".password-store", ".pki", ".keychain", ".Xauthority",
    // Forges and registries.
    ".netrc", ".git-credentials", ".git-credential-cache", ".cache/git/credential", ".npmrc",
    ".pypirc", ".gem/credentials", ".m2/settings-security.xml", ".cache/huggingface/token",
    // Clouds, containers and databases.
    ".aws", ".azure", ".oci", ".boto", ".s3cfg", ".kube", ".docker", ".colima", ".lima",
    ".orbstack", ".rd", ".fly", ".pulumi", ".vault-token", ".terraformrc", ".terraform.d",
    ".pgpass", ".postgresql", ".my.cnf",
    // What has been typed, and browsers' cookies.
    ".bash_history", ".zsh_history", ".python_history", ".psql_history", ".mysql_history",
    ".mozilla", ".thunderbird", ".var/app", "snap/firefox", "snap/chromium",
    "Library/Keychains", "Library/Cookies", "Library/Group Containers", "Library/LaunchAgents",
    "Library/Application Support/Google/Chrome", "Library/Application Support/Firefox",
];
/// Under `XDG_CONFIG_HOME`.
#[rustfmt::skip]
const CREDENTIALS_AMONG_CONFIGS: &[&str] = &[
    "git/credentials", "gh", "glab-cli", "hub", "tea", "github-copilot", "gcloud", "doctl",
    "rclone", "sops", "op", "1Password", "Bitwarden", "containers", "systemd", "environment.d",
    "google-chrome", "chromium", "BraveSoftware", "microsoft-edge",
];
/// Under `XDG_DATA_HOME`.
const CREDENTIALS_AMONG_DATA: &[&str] =
    &["keyrings", "kwalletd", "containers", "atuin", "fish/fish_history"];
/// Each names another place for some of those, or a socket.
#[rustfmt::skip]
const NAMING_VARIABLES: &[&str] = &[
    "SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST", "DOCKER_CONFIG", "GNUPGHOME", "NETRC",
    "XAUTHORITY", "GH_CONFIG_DIR", "KUBECONFIG", "CLOUDSDK_CONFIG", "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS", "PASSWORD_STORE_DIR", "PGPASSFILE",
];
/// What git, an editor or a shell runs when a person opens the directory that has it.
pub(crate) const RUN_FROM_A_PROJECT: [&str; 6] =
    [".git", ".husky", ".githooks", ".vscode", ".idea", ".envrc"];

/// The absolute path that a variable of this process has.
pub(crate) fn named_by(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub(crate) fn credentials(home: &Path) -> Vec<PathBuf> {
    let mut all = Vec::from_iter(CREDENTIALS.iter().map(|name| home.join(name)));
    for (variable, usual, names) in [
        ("XDG_CONFIG_HOME", ".config", CREDENTIALS_AMONG_CONFIGS),
        ("XDG_DATA_HOME", ".local/share", CREDENTIALS_AMONG_DATA),
        ("CARGO_HOME", ".cargo", &["credentials", "credentials.toml"]),
    ] {
        for dir in named_by(variable).into_iter().chain([home.join(usual)]) {
            all.extend(names.iter().map(|name| dir.join(name)));
        }
    }
    all
}

pub(crate) fn named_credentials() -> Vec<PathBuf> {
    let values = NAMING_VARIABLES.iter().filter_map(|name| env::var(name).ok());
    let split =
        |value: String| Vec::from_iter(env::split_paths(value.trim_start_matches("unix://")));
    let paths = values.flat_map(split).filter(|path| path.is_absolute());
    // A variable is turned off by naming `/dev/null`, and the rest of a URL begins with two slashes.
    paths
        .filter(|path| !path.starts_with("/dev") && !path.to_string_lossy().starts_with("//"))
        .collect()
}

pub(crate) fn temporary() -> Vec<PathBuf> {
    let named = ["TMPDIR", "XDG_RUNTIME_DIR"].into_iter().filter_map(named_by);
    ["/tmp", "/var/tmp"].map(PathBuf::from).into_iter().chain(named).collect()
}

/// Those of the system's services, of container daemons, and of tmux.
pub(crate) fn sockets() -> Vec<PathBuf> {
    let usual = ["/run", "/var/run", "/var/lib/incus", "/var/lib/lxd", "/var/snap/lxd"];
    let servers = named_by("TMUX_TMPDIR").unwrap_or_else(|| "/tmp".into());
    let servers = servers.join(format!("tmux-{}", reveille_os::user_id()));
    let around_us = env::var("TMUX").ok().and_then(|all| Some(all.split_once(',')?.0.into()));
    usual.map(PathBuf::from).into_iter().chain([servers]).chain(around_us).collect()
}

/// What looks up the names of hosts and of users.
pub(crate) fn name_services() -> Vec<PathBuf> {
    let usual =
        ["/run/systemd/resolve", "/run/nscd", "/var/lib/sss/pipes", "/var/run/mDNSResponder"];
    usual.map(PathBuf::from).into()
}

/// What every program needs of the hidden `/run`.
pub(crate) fn system_files() -> Vec<PathBuf> {
    // The whole directory, as the file is replaced whenever the network changes.
    let resolver = Path::new("/etc/resolv.conf").canonicalize().ok().map(|file| {
        let dir = file.parent().filter(|dir| dir.starts_with("/run") && *dir != Path::new("/run"));
        dir.unwrap_or(&file).to_owned()
    });
    name_services().into_iter().chain(resolver.filter(|path| path.starts_with("/run"))).collect()
}
