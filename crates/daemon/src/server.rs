//! The daemon's socket. Each client has a task of its own, so none can hold up another.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reveille_api::{Error, Home, Query, Reply, Request, reply, view};
use reveille_core::limits::REQUEST_BYTES;
use reveille_os::Lock;
use reveille_store::Database;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{oneshot, watch};

use crate::host::Observer;
use crate::run::{Inbox, Message};

/// How many database connections are kept for queries.
const READERS: usize = 4;

pub(crate) struct Server {
    pub(crate) home: Home,
    pub(crate) inbox: Inbox,
    pub(crate) changes: watch::Receiver<u64>,
    pub(crate) observer: watch::Receiver<Observer>,
    pub(crate) daemon: view::Daemon,
    pub(crate) readers: Mutex<Vec<Database>>,
}

/// `daemon`, with its guardian as it is now.
pub(crate) fn describe(daemon: &view::Daemon, home: &Home) -> view::Daemon {
    view::Daemon {
        guardian_pid: Lock::owner(&home.guardian_lock()).map(|guardian| guardian.pid),
        ..daemon.clone()
    }
}

impl Server {
    pub(crate) fn listen(self) -> io::Result<()> {
        let listener = reveille_os::socket::listen(&self.home.socket())?;
        listener.set_nonblocking(true)?;
        let (listener, server) = (UnixListener::from_std(listener)?, Arc::new(self));
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(tokio::spawn(server.clone().serve(stream))),
                    // Out of descriptors, most likely. Some will be freed.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        Ok(())
    }

    async fn serve(self: Arc<Self>, mut stream: UnixStream) -> io::Result<()> {
        let (reader, mut writer) = stream.split();
        let mut reader = BufReader::new(reader);
        loop {
            let mut line = Vec::new();
            (&mut reader).take(REQUEST_BYTES as u64).read_until(b'\n', &mut line).await?;
            let whole = line.ends_with(b"\n");
            let request = match serde_json::from_slice(&line) {
                _ if line.len() == REQUEST_BYTES && !whole => Err(format!("the request is over the limit of {} MiB", REQUEST_BYTES >> 20)),
                _ if !whole => return Ok(()),
                parsed => parsed.map_err(|error| format!("this daemon does not know the request ({error}); run `reveille daemon restart`")),
            };
            drop(line);
            let reply = match request {
                // These wait, so they end if their client leaves.
                Ok(request @ (Request::Watch { .. } | Request::Pulse)) => {
                    let is_guardian = matches!(request, Request::Pulse);
                    tokio::select! {
                        reply = self.handle(request) => reply,
                        _ = reader.fill_buf() => {
                            if is_guardian {
                                self.inbox.send(Message::GuardianLeft).await.ok();
                            }
                            return Ok(());
                        }
                    }
                }
                Ok(request) => self.handle(request).await,
                Err(why) => Some(Err(Error::invalid(why))),
            };
            // With no reply, the daemon is ending, and the client will try the next one.
            let Some(reply) = reply else { return Ok(()) };
            writer.write_all(&reveille_holder::protocol::encode(&reply)).await?;
            if !whole {
                return Ok(());
            }
        }
    }

    async fn handle(self: &Arc<Self>, request: Request) -> Option<Reply> {
        match request {
            Request::Query(query) => {
                let server = self.clone();
                tokio::task::spawn_blocking(move || server.query(query)).await.ok()
            }
            Request::Watch { seen } => {
                Some(reply(*self.changes.clone().wait_for(|now| Some(*now) != seen).await.ok()?))
            }
            Request::Command(_)
            | Request::Ping
            | Request::Pulse
            | Request::Reload { .. }
            | Request::Restart { .. } => {
                let (sender, receiver) = oneshot::channel();
                self.inbox.send(Message::Request(Box::new(request), sender)).await.ok()?;
                receiver.await.ok()
            }
        }
    }

    fn query(&self, query: Query) -> Reply {
        let readers = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let (spare, observer) = (readers().pop(), self.observer.borrow().clone());
        let mut store =
            spare.map_or_else(|| crate::store::for_reading(&self.home, &observer.config), Ok)?;
        let reply = observer.answer(query, &mut store, describe(&self.daemon, &self.home));
        let mut readers = readers();
        if readers.len() < READERS {
            readers.push(store);
        }
        reply
    }
}
