//! Bringing a store to the newest format.
//!
//! A migration is one transaction, so a kill at any point leaves the old format or the new one.
//! Before it changes anything it copies the store to a file, which the older build can open. It
//! rewrites no record: those are upgraded as they are read.

use std::path::{Path, PathBuf};

use crate::sql::Transaction;
use crate::{Error, News, Read, Result, Write, copy};

/// The format that this build writes. It can read every earlier one as it stands.
pub const FORMAT: u32 = 2;

/// A back end's scripts. A store of format N has had the first N run. A released one is never edited.
pub(crate) type Schema = [&'static str; FORMAT as usize];

pub(crate) fn check_format(found: u32) -> Result<u32> {
    if found > FORMAT { Err(Error::TooNew { found, known: FORMAT }) } else { Ok(found) }
}

/// Where a store of that format is copied to before it is migrated.
pub fn backup_path(database: &Path, format: u32) -> PathBuf {
    database.with_added_extension(format!("format-{format}"))
}

/// `allow` may refuse the migration of a store that is not empty, as it is under the writers' lock.
pub(crate) fn migrate(
    transaction: Transaction,
    schema: &Schema,
    beside: &Path,
    allow: impl FnOnce(&dyn Read) -> Result<()>,
) -> Result<()> {
    let found = transaction.format();
    if found == FORMAT {
        return Ok(());
    }
    if found > 0 {
        allow(&transaction)?;
        let path = backup_path(beside, found);
        copy::to_file(&transaction, &path, |_| Ok(()))
            .map_err(|error| Error::NoBackup { path: path.clone(), source: error.into() })?;
        tracing::info!(from = found, to = FORMAT, backup = %path.display(), "migrating the store");
    }
    apply(transaction, &schema[found as usize..])
}

/// Runs the scripts that follow the transaction's format, and commits.
pub(crate) fn apply(transaction: Transaction, scripts: &[&str]) -> Result<()> {
    scripts.iter().try_for_each(|script| transaction.session.run_script(script))?;
    transaction.session.set_format(transaction.format() + scripts.len() as u32)?;
    Box::new(transaction).commit(News::None)
}
