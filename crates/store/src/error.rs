//! Why the store cannot be used. Each message names the cause, and the fix if there is one.

use std::io;
use std::path::PathBuf;

use reveille_core::record;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a back end's own library said.
type Source = Box<dyn std::error::Error + Send + Sync>;

/// After any of these from a commit, its outcome is unknown until the store is read again.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the disk is full; free some space, and try again")]
    Full,
    #[error("another program has the database locked")]
    Locked,
    #[error(
        "the database cannot be opened, because this process has too many files open; raise `ulimit -n`, or run fewer workers"
    )]
    TooManyFiles(#[source] io::Error),
    #[error(
        "the database is damaged ({0}); run `reveille down --now`, and `reveille store restore FILE` with a backup"
    )]
    Damaged(#[source] Source),
    #[error(
        "{} has been deleted, emptied or replaced; run `reveille down --now`, and then {}",
        path.display(),
        way_back(rescued.as_ref())
    )]
    Lost { path: PathBuf, rescued: Option<PathBuf> },
    #[error(
        "the database is of format {found}, and this Reveille reads up to {known}; upgrade Reveille"
    )]
    TooNew { found: u32, known: u32 },
    #[error(
        "the store is of format {found} and must be migrated, but an older Reveille is using it on {}; run `reveille down` there first",
        hosts.join(", ")
    )]
    InUseByOlder { found: u32, hosts: Vec<String> },
    #[error("the store was not migrated, because its backup {} failed: {source}", path.display())]
    NoBackup { path: PathBuf, source: Box<Error> },
    #[error("it holds a fleet already; copy into an empty database")]
    NotEmpty,
    #[error("the database cannot be reached: {}", with_causes(.0.as_ref()))]
    Unreachable(#[source] Source),
    #[error("the database cannot be reached: it does not answer")]
    Silent,
    #[error("store.url is wrong: {}", with_causes(.0.as_ref()))]
    BadUrl(#[source] Source),
    #[error("{}; put the password in PGPASSWORD, or in store.password_file", with_causes(.0.as_ref()))]
    BadPassword(#[source] Source),
    #[error("the database's certificate is refused: {source}; {advice}")]
    BadCertificate { source: Source, advice: String },
    #[error(
        "the tables cannot be made in the schema {name}: {source}; have the database's owner run `CREATE SCHEMA {name} AUTHORIZATION` and your user, or set a search_path in store.url"
    )]
    NoSchema { name: String, source: Source },
    #[error(
        "the database's pooler does not keep a transaction together ({0}); set its pool_mode to transaction, or connect to the server itself"
    )]
    BadPooler(#[source] Source),
    #[error("the database failed: {0}; is the disk full?")]
    Disk(#[source] Source),
    #[error("the database failed: {}", with_causes(.0.as_ref()))]
    Database(#[source] Source),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("a record cannot be written: {0}")]
    Record(#[from] record::Error),
}

impl Error {
    /// Whether only a person can end it, so that they should be told without delay.
    pub fn needs_a_person(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::Lost { .. })
    }

    pub(crate) fn in_file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Record(error.into())
    }
}

fn way_back(rescued: Option<&PathBuf>) -> String {
    match rescued {
        Some(copy) => {
            format!("`reveille store restore {}`, which is a copy of all it held", copy.display())
        }
        None => {
            "`reveille store restore FILE` with a backup, or `reveille up` to start afresh".into()
        }
    }
}

/// A driver's own message is often only "error connecting to server", with the reason in its source.
fn with_causes(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"))
}
