//! What a command has printed, in its colours. Any other escape is dropped.

use anstream::adapter::WinconBytes;
use anstyle::{AnsiColor, Effects, Style};
use maud::{Markup, html};
use reveille_core::text::harmless;

pub fn terminal(output: &str) -> Markup {
    // A progress bar draws one line over and over, and what it drew earlier is not to be hidden.
    let output = output.replace("\r\n", "\n").replace('\r', "\n");
    html! {
        @for (style, text) in WinconBytes::new().extract_next(output.as_bytes()) {
            @if let Some(class) = class_of(style) { span class=(class) { (harmless(&text)) } } @else { (harmless(&text)) }
        }
    }
}

/// Black, white and backgrounds are left out, so that nothing can be made unreadable.
fn class_of(style: Style) -> Option<&'static str> {
    let colour =
        style.get_fg_color().map(|it| anstyle_lossy::color_to_ansi(it, Default::default()));
    match colour.map(|colour| colour.bright(false)) {
        Some(AnsiColor::Red) => Some("red"),
        Some(AnsiColor::Green) => Some("green"),
        Some(AnsiColor::Yellow) => Some("yellow"),
        Some(AnsiColor::Blue | AnsiColor::Cyan) => Some("blue"),
        Some(AnsiColor::Magenta) => Some("magenta"),
        Some(_) | None => style.get_effects().contains(Effects::BOLD).then_some("bold"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_become_classes_and_other_escapes_go() {
        let html = terminal(
            "\x1b[1;31mFAIL\x1b[0m <a>\x1b]2;title\x07\x1b[2J\x1b[38;5;46mok\x1b[8;30m seen",
        );
        let expected =
            "<span class=\"red\">FAIL</span> &lt;a&gt;<span class=\"green\">ok</span> seen";
        assert_eq!(html.into_string(), expected);
    }
}
