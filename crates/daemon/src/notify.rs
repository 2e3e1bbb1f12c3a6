//! The routes to a person. Each try has a deadline, and no error repeats a URL, which is a secret.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use reveille_config::{Config, WebhookFormat};
use reveille_core::settings::Route;
use reveille_core::text::harmless;
use reveille_core::time::{MINUTE, SECOND, backoff};
use reveille_os::Finished;
use serde_json::Value;

const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("notify.{0} has left the config")]
    NotConfigured(Route),
    /// The library's error is not kept, because it may hold the URL.
    #[error("{0}")]
    Http(String),
    #[error("{program}: {source}")]
    NotStarted { program: String, source: io::Error },
    #[error("{program} ended with {status}. {stderr}")]
    Failed { program: String, status: ExitStatus, stderr: String },
    #[error("{program} took over {} s", DEADLINE.as_secs())]
    TimedOut { program: String },
    #[error(transparent)]
    Interrupted(#[from] tokio::task::JoinError),
}

pub(crate) async fn deliver(
    route: Route,
    mut payload: Value,
    config: Arc<Config>,
) -> Result<(), Error> {
    let title = format!("Reveille on {}", config.settings.host);
    let message = harmless(payload["message"].as_str().unwrap_or_default());
    match (route, &config.notify.command, &config.notify.webhook) {
        (Route::Command, Some(words), _) => run(words, &format!("{payload}\n"), &config).await,
        (Route::Webhook, _, Some((url, WebhookFormat::Json))) => {
            // Slack shows this field, and would obey `<!channel>` in it.
            payload["text"] = escape_markup(&format!("{title}: {message}")).into();
            request(url.clone(), Some(("application/json", payload.to_string()))).await
        }
        (Route::Webhook, _, Some((url, WebhookFormat::Text))) => {
            request(url.clone(), Some(("text/plain; charset=utf-8", format!("{title}: {message}"))))
                .await
        }
        (Route::Desktop, ..) if cfg!(target_os = "macos") => {
            let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
            run(&["osascript", "-e", script, &title, &message].map(str::to_owned), "", &config)
                .await
        }
        (Route::Desktop, ..) => {
            run(
                &["notify-send", "--app-name=Reveille", "--", &title, &escape_markup(&message)]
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
    while deliver(route, payload.clone(), config.clone()).await.is_err() {
        tokio::time::sleep(backoff(SECOND, failures, MINUTE, 0)).await;
        failures += 1;
    }
}

pub(crate) async fn heartbeat(url: String) -> Result<(), Error> {
    request(url, None).await
}

fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

async fn request(url: String, body: Option<(&'static str, String)>) -> Result<(), Error> {
    let sent = tokio::task::spawn_blocking(move || {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().timeout_global(Some(DEADLINE)).build().into();
        let response = match body {
            Some((kind, body)) => agent.post(&url).content_type(kind).send(body),
            None => agent.get(&url).call(),
        };
        response.map(drop).map_err(|error| Error::Http(error.to_string().replace(&url, "the URL")))
    });
    sent.await?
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
