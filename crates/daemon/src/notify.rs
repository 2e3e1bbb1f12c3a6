//! The routes to a person. Each try has a deadline, and no error repeats a URL, which is a secret.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use reveille_config::Config;
use reveille_core::settings::Route;
use reveille_core::time::{HOUR, MINUTE, SECOND, backoff};
use reveille_engine::Input;
use reveille_os::Finished;
use reveille_webhooks::{Notification, escape_markup};
use serde_json::Value;

const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("notify.{0} has left the config")]
    NotConfigured(Route),
    #[error(transparent)]
    Http(#[from] reveille_webhooks::Error),
    #[error("{program}: {source}")]
    NotStarted { program: String, source: io::Error },
    #[error("{program} ended with {status}. {stderr}")]
    Failed { program: String, status: ExitStatus, stderr: String },
    #[error("{program} took over {} s", DEADLINE.as_secs())]
    TimedOut { program: String },
    #[error(transparent)]
    Interrupted(#[from] tokio::task::JoinError),
}

impl Error {
    /// How long a service has asked to be left alone. A person must not be out of reach for days
    /// on the word of one answer, so it is an hour at most.
    fn wait(&self) -> Option<Duration> {
        if let Self::Http(error) = self { error.wait().map(|wait| wait.min(HOUR)) } else { None }
    }
}

/// Makes one try at a notice of the engine's, and returns what the engine is to be told.
pub(crate) async fn try_notice(
    notice: u64,
    route: Route,
    payload: Value,
    config: Arc<Config>,
) -> Input {
    match deliver(route, payload, config).await.map_err(|error| (error.wait(), Arc::new(error))) {
        Ok(()) => Input::Delivered { notice, result: Ok(()) },
        Err((Some(wait), why)) => Input::throttled(notice, wait, why),
        Err((None, why)) => Input::Delivered { notice, result: Err(why) },
    }
}

pub(crate) async fn deliver(
    route: Route,
    payload: Value,
    config: Arc<Config>,
) -> Result<(), Error> {
    let mut notification = Notification::new(&config.settings.host, payload);
    if let Some(page) = &config.notify.page_url {
        notification = notification.linking_to(page);
    }
    let Notification { title, message, event, .. } = &notification;
    match (route, &config.notify.command, &config.notify.webhook) {
        (Route::Command, Some(words), _) => run(words, &format!("{event}\n"), &config).await,
        (Route::Webhook, _, Some((url, format))) => {
            let post = notification.post(url, *format);
            Ok(tokio::task::spawn_blocking(move || post.send(DEADLINE)).await??)
        }
        (Route::Desktop, ..) if cfg!(target_os = "macos") => {
            let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
            run(&["osascript", "-e", script, title, message].map(str::to_owned), "", &config).await
        }
        (Route::Desktop, ..) => {
            run(
                &["notify-send", "--app-name=Reveille", "--", title, &escape_markup(message)]
                    .map(str::to_owned),
                "",
                &config,
            )
            .await
        }
        (Route::Command, None, _) | (Route::Webhook, _, None) => Err(Error::NotConfigured(route)),
    }
}

/// For a notification that cannot wait in the store. It tries until it gets through, or is dropped.
pub(crate) async fn insist(route: Route, payload: Value, config: Arc<Config>) {
    let mut failures = 0;
    while let Err(error) = deliver(route, payload.clone(), config.clone()).await {
        let wait = backoff(SECOND, failures, MINUTE, 0).max(error.wait().unwrap_or_default());
        tokio::time::sleep(wait).await;
        failures += 1;
    }
}

pub(crate) async fn heartbeat(url: String) -> Result<(), Error> {
    Ok(tokio::task::spawn_blocking(move || reveille_webhooks::ping(&url, DEADLINE)).await??)
}

async fn run(words: &[String], input: &str, config: &Config) -> Result<(), Error> {
    let (program, args) = words.split_first().ok_or(Error::NotConfigured(Route::Command))?;
    let (mut command, input) = (Command::new(program), input.to_owned());
    command.args(args).current_dir(config.dir());
    let ran = tokio::task::spawn_blocking(move || reveille_os::run(&mut command, &input, DEADLINE));
    let program = program.clone();
    match ran.await? {
        Ok(Finished { status: Some(status), .. }) if status.success() => Ok(()),
        Ok(Finished { status: Some(status), stderr, .. }) => {
            Err(Error::Failed { program, status, stderr })
        }
        Ok(Finished { status: None, .. }) => Err(Error::TimedOut { program }),
        Err(source) => Err(Error::NotStarted { program, source }),
    }
}
