//! `web`: the page, its API and the metrics. It is a client of the daemon like any other, so a
//! browser that is slow or stuck holds up nothing but its own request.

mod api;
mod assets;
mod gate;
mod metrics;
mod routes;
mod views;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use self::gate::Gate;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print;

/// How many requests may wait for the daemon at once.
const CONCURRENT_REQUESTS: usize = 8;
/// How often browsers are told to look again while there is no daemon to tell of changes.
const WITHOUT_DAEMON_EVERY: Duration = Duration::from_secs(2);

struct Web {
    fleet: Fleet,
    gate: Gate,
    changes: watch::Receiver<u64>,
}

pub(crate) fn serve(fleet: Fleet, address: SocketAddr, mut hosts: Vec<String>) -> Result {
    if !address.ip().is_loopback() {
        return Err(Exit::usage(format!(
            "{address} is not a loopback address, and whoever can add a task can run code; reach it through a tunnel, or a proxy with --allow-host"
        )));
    }
    if !matches!(fleet.caller(), reveille_api::Caller::Person { .. }) {
        return Err(Exit::failure("only a person may serve the page"));
    }
    let config = reveille_daemon::applied::or_draft(&fleet.home, fleet.config.as_deref());
    hosts.extend(config.notify.page_host().map(str::to_owned));
    let (gate, changes) = (Gate::new(&fleet.home, hosts)?, watch_changes(fleet.again()));
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(CONCURRENT_REQUESTS)
        .build()?
        .block_on(async {
            let cannot_listen = |error| {
                Exit::failure(format!(
                    "{address} cannot be listened on: {error}; name another with --listen"
                ))
            };
            let listener = tokio::net::TcpListener::bind(address).await.map_err(cannot_listen)?;
            print::say(format!("http://{}/?token={}", listener.local_addr()?, gate.token));
            Ok(axum::serve(listener, routes::all(Arc::new(Web { fleet, gate, changes }))).await?)
        })
}

/// A counter that goes up whenever the fleet may have changed. All browsers share it, and with it
/// one connection to the daemon.
fn watch_changes(mut fleet: Fleet) -> watch::Receiver<u64> {
    let (sender, changes) = watch::channel(print::now().as_millis().unsigned_abs());
    std::thread::spawn(move || {
        loop {
            fleet.await_change(Duration::from_secs(20));
            sender.send_modify(|count| *count += 1);
            if !fleet.is_told_of_changes() {
                std::thread::sleep(WITHOUT_DAEMON_EVERY);
            }
        }
    });
    changes
}
