//! Keeping a connection to each worker's holder, and a holder to connect to.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::time::Duration;

use reveille_api::Home;
use reveille_core::WorkerName;
use reveille_engine::Input;
use reveille_holder::Dir;
use reveille_holder::protocol::{self, Greeting, MESSAGE_BYTES, Record, ToHolder, VERSION};
use reveille_os::{Lock, Signal};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout};

use crate::brake::Brake;
use crate::run::{Inbox, Message};

/// A holder that leaves an instruction unanswered for this long is woken, and connected to again.
const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);

pub(crate) struct Holders {
    home: Home,
    inbox: Inbox,
    brake: Brake,
    links: BTreeMap<WorkerName, Link>,
    leaving: JoinSet<()>,
}

struct Link {
    outbox: mpsc::UnboundedSender<ToHolder>,
    task: AbortHandle,
}

impl Holders {
    pub(crate) fn new(home: Home, inbox: Inbox, brake: Brake) -> Self {
        Self { home, inbox, brake, links: BTreeMap::new(), leaving: JoinSet::new() }
    }

    pub(crate) fn attach(&mut self, worker: WorkerName) {
        // The engine has at most a few instructions out for a worker, which is what bounds this.
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let task = tokio::spawn(stay_attached(
            worker.clone(),
            Dir(self.home.worker(&worker)),
            outgoing,
            self.inbox.clone(),
            self.brake.clone(),
        ));
        if let Some(old) = self.links.insert(worker, Link { outbox, task: task.abort_handle() }) {
            old.task.abort();
        }
    }

    pub(crate) fn send(&self, worker: &WorkerName, message: ToHolder) {
        if let Some(link) = self.links.get(worker) {
            link.outbox.send(message).ok();
        }
    }

    pub(crate) fn dismiss(&mut self, worker: &WorkerName) {
        if let Some(link) = self.links.remove(worker) {
            link.task.abort();
        }
        while self.leaving.try_join_next().is_some() {}
        let dir = Dir(self.home.worker(worker));
        self.leaving.spawn_blocking(move || {
            reveille_panes::close_pane(&dir.0);
            see_off(&dir);
        });
    }

    /// Returns once every holder has gone.
    pub(crate) async fn dismiss_all(&mut self) {
        self.links
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|worker| self.dismiss(worker));
        while self.leaving.join_next().await.is_some() {}
    }
}

/// Its worker has stopped, so the holder has no agent and nothing is lost by ending it.
fn see_off(dir: &Dir) {
    let Some(holder) = Lock::owner(&dir.lock()) else { return };
    holder.signal(Signal::CONT);
    let asked = reveille_os::socket::connect(&dir.socket()).and_then(|mut stream| {
        io::Write::write_all(&mut stream, &protocol::encode(&ToHolder::Leave))
    });
    if asked.is_err() || !holder.wait(RETRY) {
        holder.signal(Signal::TERM);
        holder.wait(ANSWER_WITHIN);
    }
}

async fn stay_attached(
    worker: WorkerName,
    dir: Dir,
    mut outgoing: mpsc::UnboundedReceiver<ToHolder>,
    inbox: Inbox,
    brake: Brake,
) {
    let mut complained = false;
    loop {
        while brake.has_brought_fleet_down() {
            sleep(RETRY).await;
        }
        let began = Instant::now();
        let (holder, error) = match connect(&dir).await {
            Ok(stream) => {
                (Lock::owner(&dir.lock()), converse(&worker, stream, &mut outgoing, &inbox).await)
            }
            Err(error) => (None, error),
        };
        // The outbox closes when the daemon ends, which must then start no holder.
        let detached = Message::Input(Input::Detached { worker: worker.clone() });
        if outgoing.is_closed() || inbox.send(detached).await.is_err() {
            return;
        }
        // A holder that was suspended only needs waking. One that died needs reaping.
        if let Some(holder) = holder {
            holder.signal(Signal::CONT);
            tokio::task::spawn_blocking(move || holder.wait(RETRY));
        }
        let will_recur = holder.is_none() || error.kind() == ErrorKind::Unsupported;
        if will_recur && !std::mem::replace(&mut complained, true) {
            tracing::warn!(%worker, %error, "a holder cannot be reached");
        }
        if began.elapsed() < RETRY && holder.is_none_or(|holder| holder.is_alive()) {
            sleep(RETRY).await;
        }
    }
}

async fn connect(dir: &Dir) -> io::Result<UnixStream> {
    let open = || {
        let stream = reveille_os::socket::connect(&dir.socket())?;
        stream.set_nonblocking(true)?;
        UnixStream::from_std(stream)
    };
    if let Some(holder) = Lock::owner(&dir.lock()).filter(|holder| holder.is_suspended()) {
        holder.signal(Signal::CONT);
    }
    if let Ok(stream) = open() {
        return Ok(stream);
    }
    dir.create()?;
    let mut command = crate::own_command().map_err(io::Error::other)?;
    // It outlives this daemon, and has no use for its environment or the secrets in that.
    command.arg("holder").arg(&dir.0).env_clear().env("PATH", "/usr/bin:/bin");
    crate::in_background(&mut command, &dir.log());
    let mut child = command.spawn()?;
    let mut pause = Duration::from_millis(1);
    loop {
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(50));
        // It exits at once if another holder has the lock, and that one may be ready now.
        let exited = child.try_wait()?.is_some();
        match open() {
            Err(_) if !exited => {}
            opened => return opened,
        }
    }
}

/// Runs until the connection fails, and returns why.
async fn converse(
    worker: &WorkerName,
    stream: UnixStream,
    outgoing: &mut mpsc::UnboundedReceiver<ToHolder>,
    inbox: &Inbox,
) -> io::Error {
    let (reader, mut writer) = stream.into_split();
    let (owed, mut owing) = watch::channel(true);
    // The engine sends again whatever the holder's journal does not confirm.
    while outgoing.try_recv().is_ok() {}
    let write = async {
        writer.write_all(&protocol::encode(&ToHolder::Attach { version: VERSION })).await?;
        // One write for all that a step has sent wakes the holder once.
        let mut messages = Vec::new();
        while outgoing.recv_many(&mut messages, usize::MAX).await > 0 {
            if messages.iter().any(|message| matches!(message, ToHolder::Instruction { .. })) {
                owed.send_if_modified(|owed| !std::mem::replace(owed, true));
            }
            let lines: Vec<_> =
                messages.drain(..).map(|message| protocol::encode(&message)).collect();
            writer.write_all(&lines.concat()).await?;
        }
        Err(ErrorKind::BrokenPipe.into())
    };
    let read = async {
        let mut reader = BufReader::new(reader);
        let greeting: Greeting = read_message(&mut reader).await?;
        greeting.check_version().map_err(|error| io::Error::new(ErrorKind::Unsupported, error))?;
        let mut input = Input::Attached { worker: worker.clone(), end: greeting.end };
        loop {
            owed.send_if_modified(|owed| std::mem::replace(owed, false));
            inbox.send(Message::Input(input)).await.map_err(io::Error::other)?;
            let record: Record = read_message(&mut reader).await?;
            input = Input::Record { worker: worker.clone(), record };
        }
    };
    let silence = async {
        loop {
            owing.wait_for(|owed| *owed).await.map_err(io::Error::other)?;
            timeout(ANSWER_WITHIN, owing.changed()).await?.map_err(io::Error::other)?;
        }
    };
    let ended: io::Result<std::convert::Infallible> = tokio::select! {
        biased;
        ended = write => ended,
        ended = read => ended,
        ended = silence => ended,
    };
    let Err(error) = ended;
    error
}

async fn read_message<T: serde::de::DeserializeOwned>(
    reader: &mut BufReader<OwnedReadHalf>,
) -> io::Result<T> {
    let mut line = Vec::new();
    reader.take(MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}
