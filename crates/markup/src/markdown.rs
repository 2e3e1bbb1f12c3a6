//! An agent's Markdown. A link or a picture becomes its words and its address, and HTML becomes text.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use reveille_core::text::harmless;

pub fn markdown(text: &str) -> Markup {
    let (text, mut addresses) =
        (harmless(&anstream::adapter::strip_str(text).to_string()), Vec::new());
    let fixed = |html: &'static str| Event::InlineHtml(html.into());
    let events = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let inert = events.filter_map(|event| {
        Some(match event {
            // An entity may stand for any character.
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                Event::Text(harmless(&text).into())
            }
            Event::Start(
                Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. },
            ) => {
                let is_shown = matches!(
                    link_type,
                    pulldown_cmark::LinkType::Autolink | pulldown_cmark::LinkType::Email
                );
                addresses.push((!is_shown).then_some(dest_url));
                return None;
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                Event::Text(harmless(&format!(" ({})", addresses.pop()??)).into())
            }
            // A heading of the agent's must not pass for one of the page's.
            Event::Start(Tag::Heading { .. }) => fixed("<p><strong>"),
            Event::End(TagEnd::Heading(_)) => fixed("</strong></p>"),
            Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) => {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
            }
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            // An alignment would be a style, which the page's policy refuses.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            // A command's result is lines, and not a paragraph.
            Event::SoftBreak => Event::HardBreak,
            event => event,
        })
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, inert);
    PreEscaped(html)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_is_rendered() {
        let html = markdown("# Done\n\n- **one**\n- `two`\n\n\x1b[31mred\x1b[0m").into_string();
        let expected = "<p><strong>Done</strong></p>\n<ul>\n<li><strong>one</strong></li>\n<li><code>two</code></li>\n</ul>\n<p>red</p>\n";
        assert_eq!(html, expected);
    }

    #[test]
    fn nothing_in_it_runs_fetches_or_links() {
        let text = "<script>a()</script>\n\nb <img src=x onerror=c()> [safe](javascript:d()) ![e](http://f/g.png \"h\") \
                    <http://i> &#x202e;\n\n```x\" onclick=\"j\nk\n```\n\n|l|\n|-:|\n|m|";
        let html = markdown(text).into_string();
        let tags = html
            .split('<')
            .skip(1)
            .map(|rest| rest.split('>').next().unwrap().trim_start_matches('/'));
        let plain = ["p", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"];
        assert_eq!(Vec::from_iter(tags.filter(|tag| !plain.contains(tag))), [""; 0], "{html}");
        for words in
            ["&lt;script&gt;a()", "safe (javascript:d())", "e (http://f/g.png) http://i \\u{202e}"]
        {
            assert!(html.contains(words), "{html}");
        }
    }
}
