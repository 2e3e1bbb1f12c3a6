//! `top`: the fleet in a terminal. This file follows the fleet and the keyboard; `screen` draws.

mod keys;
mod screen;

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};
use reveille_api::view::{Overview, TranscriptLine};
use reveille_api::{Command, Query};
use reveille_core::WorkerName;
use signal_hook::consts::{SIGINT, SIGTERM};

use self::keys::{Intent, Prompt};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::full_screen::{give_terminal_back, take_terminal};

/// How often a key or a change is looked for, and the least time between two readings of the fleet.
const GLANCE: Duration = Duration::from_millis(50);
const BREATH: Duration = Duration::from_millis(200);
const TRANSCRIPT_LINES: usize = 60;

#[derive(Default)]
struct Top {
    reading: Option<Overview>,
    /// Why there is no newer reading.
    outage: Option<String>,
    transcript: Vec<TranscriptLine>,
    /// By name, so that a change to a list does not move a key's target.
    worker: Option<WorkerName>,
    item: Option<String>,
    in_inbox: bool,
    prompt: Option<Prompt>,
    /// What came of the last key.
    notice: String,
}

pub(crate) fn run(mut fleet: Fleet) -> Result {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Exit::usage("`top` needs a terminal; `reveille status` prints the same once"));
    }
    let ended = Arc::new(AtomicBool::new(false));
    // A hang-up is left to end it: with the terminal gone, the wait for a key never returns.
    signal_hook::flag::register(SIGTERM, ended.clone())?;
    // Ctrl-C is a signal only while `attach` has the terminal, and is meant for that.
    signal_hook::flag::register(SIGINT, Arc::default())?;
    let (readings, mut terminal) = (follow(fleet.again()), take_terminal()?);
    let outcome = Top::default().run(&mut fleet, &mut terminal, &readings, &ended);
    give_terminal_back();
    outcome
}

fn follow(mut fleet: Fleet) -> mpsc::Receiver<Result<Overview>> {
    let (sender, readings) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        while sender.send(fleet.query(Query::Overview).map_err(Exit::from)).is_ok() {
            std::thread::sleep(BREATH);
            fleet.await_change(Duration::from_secs(30));
        }
    });
    readings
}

impl Top {
    fn run(
        mut self,
        fleet: &mut Fleet,
        terminal: &mut DefaultTerminal,
        readings: &mpsc::Receiver<Result<Overview>>,
        ended: &AtomicBool,
    ) -> Result {
        let mut drawn_at = Instant::now();
        while !ended.load(Ordering::Relaxed) {
            let (input, reading) =
                (event::poll(GLANCE)?.then(event::read).transpose()?, readings.try_recv().ok());
            let (changed, watched) = (input.is_some() || reading.is_some(), self.worker.clone());
            let fresh = reading.map(|reading| self.take(reading)).is_some();
            let intent = match input {
                Some(Event::Key(key)) if key.is_press() => self.press(key),
                Some(Event::Paste(text)) => {
                    self.prompt.iter_mut().for_each(|prompt| prompt.paste(&text));
                    None
                }
                Some(_) | None => None,
            };
            match intent {
                Some(Intent::Quit) => break,
                Some(Intent::Order(command, done)) => {
                    self.notice = order(fleet, command)
                        .map_or_else(|exit| exit.message.unwrap_or_default(), |()| done)
                }
                Some(Intent::Attach(worker)) => *terminal = attach(fleet, &worker)?,
                None => {}
            }
            if let Some(worker) = self.worker.clone().filter(|_| fresh || self.worker != watched) {
                self.transcript = fleet
                    .poll(Query::Transcript { worker, after: None, last: TRANSCRIPT_LINES })
                    .ok()
                    .flatten()
                    .unwrap_or_default();
            }
            // Ages and countdowns move by themselves.
            if changed || drawn_at.elapsed() >= Duration::from_secs(1) {
                terminal.draw(|frame| screen::draw(&self, frame))?;
                drawn_at = Instant::now();
            }
        }
        Ok(())
    }

    fn take(&mut self, reading: Result<Overview>) {
        self.outage =
            reading.map(|reading| self.reading = Some(reading)).err().and_then(|exit| exit.message);
        self.select(0);
    }
}

fn attach(fleet: &Fleet, worker: &WorkerName) -> Result<DefaultTerminal> {
    give_terminal_back();
    let mut command = std::process::Command::new(reveille_os::own_path()?);
    command
        .args(["attach", worker.as_str()])
        .env(reveille_api::Home::VARIABLE, fleet.home.path())
        .status()?;
    Ok(take_terminal()?)
}

fn order(fleet: &mut Fleet, mut command: Command) -> Result {
    if let Command::Add(tasks) = &mut command {
        crate::commands::place::assign(fleet, tasks)?;
    }
    fleet.order::<serde_json::Value>(command)?;
    Ok(())
}
