//! The daemon's socket. Each client has a task of its own, so none can hold up another.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reveille_api::{Error, ErrorKind, Home, Order, Query, Reply, Request, reply, view};
use reveille_core::action::Grounds;
use reveille_core::limits::REQUEST_BYTES;
use reveille_engine::Input;
use reveille_os::Lock;
use reveille_store::Database;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;

use crate::brake::Brake;
use crate::host::{Answer, Observer};
use crate::run::{Inbox, Message};
use crate::stops;

/// How many database connections are kept for queries.
const READERS: usize = 4;
/// A stop that the engine has not answered by then is made without it.
const STOP_WITHIN: Duration = Duration::from_secs(5);

/// It takes connections until it is dropped. Those that it has taken go on.
pub(crate) struct Listener {
    path: PathBuf,
    inode: Option<u64>,
    task: AbortHandle,
}

impl Listener {
    /// Whether clients can still find it.
    pub(crate) fn is_in_place(&self) -> bool {
        inode(&self.path) == self.inode
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.ino())
}

pub(crate) struct Server {
    pub(crate) home: Home,
    pub(crate) inbox: Inbox,
    pub(crate) brake: Brake,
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
    pub(crate) fn listen(self) -> io::Result<Listener> {
        let path = self.home.socket();
        let listener = reveille_os::socket::listen(&path)?;
        listener.set_nonblocking(true)?;
        let (listener, server) = (UnixListener::from_std(listener)?, Arc::new(self));
        let task = tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(tokio::spawn(server.clone().serve(stream))),
                    // Out of descriptors, most likely. Some will be freed.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        Ok(Listener { inode: inode(&path), path, task: task.abort_handle() })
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
            let Some(mut reply) = reply else { return Ok(()) };
            reply.iter_mut().for_each(reveille_api::hide_newer_kinds);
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
            Request::Command(order) => submit(order, &self.inbox, &self.brake).await,
            Request::Ping
            | Request::Pulse
            | Request::Reload { .. }
            | Request::Restart { .. }
            | Request::ChangeProjects { .. } => ask_loop(request, &self.inbox).await,
        }
    }

    fn query(&self, query: Query) -> Reply {
        let readers = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut store, observer) = (readers().pop(), self.observer.borrow().clone());
        let Answer { reply, unreadable, failure } =
            observer.answer(query, &mut store, describe(&self.daemon, &self.home));
        // The engine might not come across these for hours. If its inbox is full, another query will tell it.
        if !unreadable.is_empty() {
            self.inbox.try_send(Message::Input(Input::Unreadable(unreadable))).ok();
        }
        if let Some(error) = failure.filter(reveille_store::Error::needs_a_person) {
            self.inbox.try_send(Message::StoreFailed(error)).ok();
        }
        let mut readers = readers();
        if readers.len() < READERS {
            readers.extend(store);
        }
        reply
    }
}

/// Has the engine carry out an order. If the store fails a person's stop or keeps it waiting, the
/// brake makes the stop, and the engine records it when it can.
pub(crate) async fn submit(order: Order, inbox: &Inbox, brake: &Brake) -> Option<Reply> {
    let Some(grounds) = stops::grounds_of(&order) else {
        return ask_loop(Request::Command(order), inbox).await;
    };
    let try_brake = async || {
        let (brake, order) = (brake.clone(), order.clone());
        let stopped =
            tokio::task::spawn_blocking(move || brake.stop(&order)).await.unwrap_or(false);
        stopped.then(|| inbox.try_send(Message::Braked).ok()).map(|_| reply(()))
    };
    if brake.store_is_failing()
        && let Some(reply) = try_brake().await
    {
        return Some(reply);
    }
    let mut asked = std::pin::pin!(ask_loop(Request::Command(order.clone()), inbox));
    let answer = match tokio::time::timeout(STOP_WITHIN, &mut asked).await {
        Ok(answer) => answer?,
        Err(_) => match try_brake().await {
            Some(reply) => return Some(reply),
            None => asked.await?,
        },
    };
    match &answer {
        Err(error) if error.kind == ErrorKind::Unavailable => {
            brake.set_store_failing(true);
            return try_brake().await.or(Some(answer));
        }
        Ok(_) if grounds == Grounds::DownNow => brake.down_was_stored(),
        Ok(_) | Err(_) => {}
    }
    Some(answer)
}

/// `None` if the daemon is ending.
async fn ask_loop(request: Request, inbox: &Inbox) -> Option<Reply> {
    let (sender, receiver) = oneshot::channel();
    inbox.send(Message::Request(Box::new(request), sender)).await.ok()?;
    receiver.await.ok()
}
