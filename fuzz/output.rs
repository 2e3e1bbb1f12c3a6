//! What others write, which is a diff, a check's output, a comment or a template, stays text and stays within its limit.
#![no_main]

#[allow(dead_code)]
#[path = "../crates/forges/src/log.rs"]
mod log;
#[allow(dead_code)]
#[path = "../crates/forges/src/writing/template.rs"]
mod template;

use std::path::Path;

use reveille_core::Timestamp;
use reveille_core::limits::REMARK_BYTES;
use reveille_core::text::{ends_of, harmless, steers_terminal};
use reveille_markup::{code, markdown, patch, terminal, with_times};

const TAGS: [&str; 21] = [
    "blockquote", "br", "code", "del", "em", "hr", "li", "mark", "ol", "p", "pre", "span", "strong", "table", "tbody",
    "td", "th", "thead", "time", "tr", "ul",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match bytes.len() % 6 {
        // With no language to colour it by, the time goes to our code and not to the grammars.
        0 => code(Path::new("file"), &patch::lines(&text)).iter().for_each(|line| is_inert(&line.0)),
        1 => is_inert(&markdown(&text).0),
        2 => [terminal(&text), with_times(&text, Timestamp::from_millis(0))].iter().for_each(|html| is_inert(&html.0)),
        3 => assert!(log::excerpt(&text).len() <= REMARK_BYTES),
        4 => {
            let filled = template::fill(&text, [(template::Section::Done, "the summary".to_owned())].into_iter());
            assert!(filled.contains("the summary"));
        }
        _ => {
            reveille_core::gist::gist(&text);
            let shown = harmless(&ends_of(&reveille_secrets::redact(&text)));
            assert!(shown.split(['\n', '\t']).all(|part| !part.contains(steers_terminal)));
        }
    }
});

fn is_inert(html: &str) {
    for tag in html.split('<').skip(1) {
        let name = tag.trim_start_matches('/').split([' ', '>']).next().unwrap();
        assert!(TAGS.contains(&name), "{html}");
    }
}
