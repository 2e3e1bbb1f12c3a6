//! The process that stays outside, for as long as the program runs.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use reveille_os::{Process, Signal, Table, end_all};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::WaitOptions;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::inside::Finishing;
use crate::layout::Layout;
use crate::memory::{Bound, Watch};
use crate::scratch::Scratch;
use crate::{
    Access, Confinement, DOOR_VARIABLE, ENTER_VERB, Error, INSIDE_VARIABLE, Orphans, Policy, system,
};

/// Workers of one account have one copy, so only other accounts and the user wait this long.
const SHARE_LOGIN_EVERY: Duration = Duration::from_secs(1);
/// The program has most likely had the same signal, and some take a second one as an order to hurry.
const BEFORE_SECOND_SIGNAL: Duration = Duration::from_secs(1);
const TERM_GRACE: Duration = Duration::from_secs(2);

/// What a keeper leaves to its caller.
pub trait Outside: Send + Sync + 'static {
    /// Answers one who has come to the door. They are taken one at a time.
    fn answer(&self, visitor: UnixStream);
    /// A process is about to be ended for its memory. `why` is a sentence for the program's user.
    fn over_memory(&self, why: &str);
}

/// Runs the program, and returns how it ended.
pub fn keep(
    Confinement { policy, memory, orphans, holder }: Confinement,
    program: &OsString,
    args: &[OsString],
    outside: impl Outside,
) -> Result<ExitStatus, Error> {
    let outside = Arc::new(outside);
    // A Ctrl-C at the terminal is for the program, which gets it too.
    signal_hook::flag::register(SIGINT, Arc::default())?;
    reveille_os::adopt_orphans(true)?;
    let bound = memory.map(Bound::around_this_process);
    let login = policy.as_ref().and_then(|policy| policy.login.clone());
    let scratch = policy.as_ref().map(|policy| Scratch::new(&policy.launches)).transpose()?;
    let pid = match policy.zip(scratch.as_ref()) {
        Some((mut policy, scratch)) => {
            prepare(&mut policy, scratch)?;
            if holder.is_some() {
                open_door(&mut policy, scratch, outside.clone())?;
            }
            start_inside(policy, scratch, orphans, program, args)?
        }
        None => {
            reveille_os::adopt_orphans(orphans == Orphans::Keeper)?;
            let started =
                Command::new(program).args(args).env_remove(Confinement::VARIABLE).spawn();
            started.map_err(Error::in_file(program.as_ref()))?.id()
        }
    };
    let main = Process::with_pid(pid);
    main.map(pass_signals_on).transpose()?;
    if let Some((bound, main)) = bound.zip(main) {
        let watch = Watch::new(bound, main, orphans);
        std::thread::spawn(move || watch.run(|why| outside.over_memory(why)));
    }
    if let Some(login) = login.clone() {
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(SHARE_LOGIN_EVERY);
                login.share().ok();
            }
        });
    }
    let status = wait_for(pid)?;
    if orphans == Orphans::Keeper {
        end_all(TERM_GRACE, |_| Table::own_children());
    }
    // If this fails, the next launch does it.
    login.map(|login| login.share());
    Ok(status)
}

/// The keeper outlasts the program, which may have just refreshed its login.
fn pass_signals_on(main: Process) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGHUP])?;
    std::thread::spawn(move || {
        for signal in signals.forever().filter_map(Signal::from_named_raw) {
            std::thread::sleep(BEFORE_SECOND_SIGNAL);
            main.signal(signal);
        }
    });
    Ok(())
}

fn prepare(policy: &mut Policy, scratch: &Scratch) -> Result<(), Error> {
    for dir in &policy.made {
        reveille_os::create_private_dir(dir).map_err(Error::in_file(dir))?;
    }
    let is_in_a_dir = |path: &Path| path.parent().is_some_and(|dir| !dir.is_symlink());
    for (path, text) in policy.written.iter().filter(|(path, _)| is_in_a_dir(path)) {
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).ok();
    }
    if let Some(login) = &policy.login {
        login.share().map_err(Error::in_file(&login.copy))?;
    }
    policy.set(Access::Read, [scratch.path(), &reveille_os::own_path()?]);
    policy.set(Access::Write, [scratch.temporary()]);
    let temporary = system::temporary_dir(scratch.temporary()).display().to_string();
    let set = &mut policy.environment.set;
    set.extend([("TMPDIR".to_owned(), temporary), (INSIDE_VARIABLE.to_owned(), "1".to_owned())]);
    policy.copy_settings(scratch.path())
}

fn open_door(
    policy: &mut Policy,
    scratch: &Scratch,
    outside: Arc<impl Outside>,
) -> Result<(), Error> {
    let door = scratch.path().join("door");
    let listener = reveille_os::socket::listen(&door).map_err(Error::in_file(&door))?;
    std::thread::spawn(move || listener.incoming().flatten().for_each(|one| outside.answer(one)));
    policy.environment.set.insert(DOOR_VARIABLE.to_owned(), door.display().to_string());
    policy.sockets.push(door);
    Ok(())
}

/// Returns the program's process id. It is a child of this process.
fn start_inside(
    policy: Policy,
    scratch: &Scratch,
    orphans: Orphans,
    program: &OsString,
    args: &[OsString],
) -> Result<u32, Error> {
    let (layout, meeting) = (Layout::of(&policy.rules), scratch.path().join("keeper"));
    let listener = reveille_os::socket::listen(&meeting).map_err(Error::in_file(&meeting))?;
    let mut command = system::command(&policy, &layout, scratch.path(), &scratch.temporary())?;
    command.arg(reveille_os::own_path()?).arg(ENTER_VERB).arg(&meeting).arg(program).args(args);
    command.env_clear().envs(policy.environment.variables()).env_remove(Confinement::VARIABLE);
    let mut child = command.spawn().map_err(Error::in_file(Path::new(command.get_program())))?;

    let (mut stream, mut pid) = (meet(&listener, &mut child)?, [0; 4]);
    stream.read_exact(&mut pid)?;
    let pid = u32::from_ne_bytes(pid);
    // bubblewrap would only wait for the program, and report its death by a signal as an exit.
    if pid != child.id() {
        child.kill().and_then(|()| child.wait())?;
    }
    reveille_os::adopt_orphans(orphans == Orphans::Keeper)?;
    let Policy { sockets, furnishings, .. } = policy;
    stream.write_all(&serde_json::to_vec(&Finishing { layout, sockets, furnishings })?)?;
    Ok(pid)
}

/// Waits until the walls stand, which is when something comes from behind them.
fn meet(listener: &UnixListener, child: &mut Child) -> Result<UnixStream, Error> {
    let pause = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    while child.try_wait()?.is_none() {
        let mut waits = [PollFd::new(listener, PollFlags::IN)];
        if rustix::event::poll(&mut waits, Some(&pause)) == Ok(1) {
            return Ok(listener.accept()?.0);
        }
    }
    Err(Error::Ended)
}

/// Also reaps any orphan that this process has adopted.
fn wait_for(pid: u32) -> io::Result<ExitStatus> {
    loop {
        match rustix::process::wait(WaitOptions::empty()) {
            Ok(Some((ended, status))) if u32::try_from(ended.as_raw_pid()) == Ok(pid) => {
                return Ok(ExitStatus::from_raw(status.as_raw()));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
