//! The routes to a person. Each try has a deadline, and no error repeats a URL, which is a secret.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use reveille_config::{Config, WebhookFormat};
use reveille_core::settings::Route;
use reveille_core::text::{harmless, quote};
use reveille_os::{Process, end_all};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) async fn deliver(
    route: Route,
    mut payload: Value,
    config: Arc<Config>,
) -> Result<(), String> {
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
        (Route::Command, None, _) | (Route::Webhook, _, None) => {
            Err(format!("notify.{route} has left the config"))
        }
    }
}

pub(crate) async fn heartbeat(url: String) -> Result<(), String> {
    request(url, None).await
}

fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

async fn request(url: String, body: Option<(&'static str, String)>) -> Result<(), String> {
    let sent = tokio::task::spawn_blocking(move || {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().timeout_global(Some(DEADLINE)).build().into();
        let response = match body {
            Some((kind, body)) => agent.post(&url).content_type(kind).send(body),
            None => agent.get(&url).call(),
        };
        response.map(drop).map_err(|error| error.to_string().replace(&url, "the URL"))
    });
    sent.await.map_err(|error| error.to_string())?
}

async fn run(words: &[String], input: &str, config: &Config) -> Result<(), String> {
    let (program, args) = words.split_first().ok_or("the command is empty")?;
    let mut command = Command::new(program);
    command
        .args(args)
        .current_dir(config.dir())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("{program}: {error}"))?;
    let (process, stdin, stderr) =
        (child.id().and_then(Process::with_pid), child.stdin.take(), child.stderr.take());
    let mut complaint = Vec::new();
    let talk = async {
        // A command is free not to read its input.
        if let Some(mut stdin) = stdin {
            stdin.write_all(input.as_bytes()).await.ok();
        }
        if let Some(mut stderr) = stderr {
            (&mut stderr).take(4096).read_to_end(&mut complaint).await.ok();
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.ok();
        }
        std::future::pending().await
    };
    // Its exit is what counts: something that it started may keep its pipes open.
    let status = tokio::select! {
        biased;
        status = talk => status,
        status = tokio::time::timeout(DEADLINE, child.wait()) => status,
    };
    match status {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(quote(&format!(
            "{program} ended with {status}. {}",
            String::from_utf8_lossy(&complaint)
        ))),
        Ok(Err(error)) => Err(format!("{program}: {error}")),
        Err(_) => {
            tokio::task::spawn_blocking(move || {
                end_all(Duration::ZERO, |_| Vec::from_iter(process))
            })
            .await
            .ok();
            Err(format!("{program} took over {} s", DEADLINE.as_secs()))
        }
    }
}
