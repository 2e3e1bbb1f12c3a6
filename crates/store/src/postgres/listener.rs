//! Hearing that another host has committed something.

use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use super::Address;
use super::connection::{Connection, Path};
use crate::{News, Result};

/// A listener's connection that has been quiet for this long is tried.
const QUIET: Duration = Duration::from_secs(10);
const POLL_EVERY: Duration = Duration::from_millis(250);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);

pub(super) fn listen(address: &Address, sender: &str, mut hear: impl FnMut(News) -> bool) {
    let mut follow = |connection: Connection| match connection.path {
        Path::Direct => await_notifications(&connection, sender, &mut hear),
        Path::Pooled => poll(&connection, &mut hear),
    };
    while Connection::open(address).and_then(&mut follow).is_err() {
        std::thread::sleep(RECONNECT_AFTER);
    }
}

/// This and [`poll`] return when `hear` has had enough, or the connection fails.
fn await_notifications(
    connection: &Connection,
    sender: &str,
    hear: &mut impl FnMut(News) -> bool,
) -> Result<()> {
    const LISTEN: &str = "LISTEN reveille;";
    connection.run(LISTEN)?;
    let mut news = News::Urgent;
    while news == News::None || hear(news) {
        news = match connection.notifications.recv_timeout(QUIET) {
            Ok(payload) => match payload.split_once(' ') {
                Some((_, from)) if from == sender => News::None,
                Some(("visible", _)) => News::Visible,
                Some(_) | None => News::Urgent,
            },
            Err(RecvTimeoutError::Timeout) => connection.run(LISTEN).map(|_| News::None)?,
            Err(RecvTimeoutError::Disconnected) => return Err(crate::Error::Silent),
        };
    }
    Ok(())
}

/// A `LISTEN` would stay with a session that the pooler gives to someone else. The server's snapshot
/// changes whenever a transaction that wrote has ended, and so may give news where there is none.
fn poll(connection: &Connection, hear: &mut impl FnMut(News) -> bool) -> Result<()> {
    let mut last = None;
    loop {
        let rows = connection.run("SELECT CAST(txid_current_snapshot() AS TEXT)")?;
        let snapshot = rows.first().map(|row| row.text(0).to_owned());
        if snapshot != last && !hear(News::Urgent) {
            return Ok(());
        }
        last = snapshot;
        std::thread::sleep(POLL_EVERY);
    }
}
