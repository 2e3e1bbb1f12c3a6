//! The page's own files, which are part of the program.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, html};
use reveille_api::view::Verb;
use reveille_core::text::digest;

use crate::action::key_of;

macro_rules! files {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("page/", $name)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "style.css",
    "main.js",
    "actions.js",
    "dom.js",
    "keys.js",
    "memory.js",
    "morph.js",
    "notes.js",
    "parts.js",
    "picks.js",
    "server.js",
    "view.js"
];
/// It changes with the files, so a browser may keep them for ever.
static DIRECTORY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "assets/{:x}",
        digest(String::from_iter(FILES.iter().map(|(_, text)| *text)).as_bytes())
    )
});

const KEYS: [(&str, &str); 8] = [
    ("j k", "The next and the last row, or file"),
    ("x", "Pick the row, or fold the file"),
    ("↑ ↓ Enter", "On a line's number: move, and write a note"),
    ("n p", "The next and the last task"),
    ("u", "Up to the list"),
    ("/", "Search"),
    ("Ctrl Enter", "Send what you have typed"),
    ("Esc", "Leave the box that you are typing in"),
];

pub(super) async fn file(Path((_, name)): Path<(String, String)>) -> Response {
    let Some((_, text)) = FILES.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = if name.ends_with(".css") {
        "text/css; charset=utf-8"
    } else {
        "text/javascript; charset=utf-8"
    };
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], *text).into_response()
}

/// It has nothing of the fleet in it. Its scripts fill `#app` with the view that the address names.
pub(super) fn shell() -> Html<String> {
    let address = |name: &str| format!("{}/{name}", *DIRECTORY);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content";
                title { "Reveille" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href=(address("style.css"));
                @for (name, _) in FILES.iter().filter(|(name, _)| name.ends_with(".js")) {
                    link rel="modulepreload" href=(address(name));
                }
                script type="module" src=(address("main.js")) {}
            }
            body {
                p #contact role="alert" hidden {}
                div #app {}
                main #sign-in hidden {
                    h1 { "Reveille" }
                    p { "This browser needs the token once. It is in the address that " code { "reveille web" } " prints." }
                    form {
                        label { "The token, or that address" input #token type="password" autocomplete="current-password" required; }
                        button.primary { "Go on" }
                    }
                }
                dialog #keys aria-labelledby="keys-title" {
                    h2 #keys-title { "Keys" }
                    dl.facts {
                        @for (keys, meaning) in KEYS { dt { kbd { (keys) } } dd { (meaning) } }
                        @for verb in Verb::ALL { dt { kbd { (key_of(*verb)) } } dd { (verb) } }
                    }
                    p.faint { kbd { "a" } " approves at once. Each of the others leads to its button or its box. None of them counts in the midst of other typing, or in a view's first half second." }
                    form method="dialog" { button { "Close" } }
                }
            }
        }
    };
    Html(page.into_string())
}
