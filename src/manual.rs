//! The manual's commands are ones that this program takes, and its links lead somewhere.
//!
//! `tests/e2e/manual.rs` runs those of the README and of the first night.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};

use crate::cli::Cli;

#[derive(Default)]
struct Page {
    /// The lines of its `sh` blocks.
    script: String,
    spans: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let (text, mut page) = (std::fs::read_to_string(path).unwrap(), Self::default());
        let (mut is_script, mut heading) = (false, None::<String>);
        for event in pulldown_cmark::Parser::new(&text) {
            match (event, &mut heading) {
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))), _) => {
                    is_script = &*kind == "sh"
                }
                (Event::End(TagEnd::CodeBlock), _) => is_script = false,
                (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
                (Event::End(TagEnd::Heading(_)), _) => {
                    page.anchors.extend(heading.take().map(anchor))
                }
                (Event::Text(words) | Event::Code(words), Some(heading)) => *heading += &words,
                (Event::Text(lines), None) if is_script => page.script += &lines,
                (Event::Code(span), None) => page.spans.push(span.to_string()),
                (Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }), _) => {
                    page.links.push(dest_url.to_string())
                }
                (_, _) => {}
            }
        }
        page
    }
}

/// As GitHub makes one.
fn anchor(heading: String) -> String {
    let kept = heading.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
    kept.to_lowercase().replace(' ', "-")
}

fn pages() -> Vec<(PathBuf, Page)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [top, &top.join("docs")].map(|dir| dir.read_dir().unwrap()).into_iter().flatten();
    let paths = files.map(|file| file.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), Page::read(&path))).collect()
}

#[test]
fn each_command_in_a_block_is_taken_as_it_is_written() {
    let mut count = 0;
    for (path, page) in pages() {
        for line in page.script.lines().map(|line| line.replace("$id", "1")) {
            let inside = line.strip_prefix("id=$(").and_then(|rest| rest.strip_suffix(')'));
            let words = shlex::split(inside.unwrap_or(&line)).unwrap_or_default();
            let commands = words.split(|word| ["&&", "&", ">", "|"].contains(&word.as_str()));
            for command in commands.filter(|words| words.first().is_some_and(|it| it == "reveille"))
            {
                let refusal = Cli::try_parse_from(command).err();
                assert!(refusal.is_none(), "{}: {line}\n{}", path.display(), refusal.unwrap());
                count += 1;
            }
        }
    }
    assert!(count > 40, "only {count} commands were found");
}

#[test]
fn each_command_and_flag_that_a_sentence_names_exists() {
    let mut top = Cli::command();
    top.build();
    for (path, page) in pages() {
        for span in &page.spans {
            let mut words = span.trim_start_matches("reveille ").split([' ', '[', ']']).peekable();
            let mut command = &top;
            while let Some(inner) = words.peek().and_then(|word| command.find_subcommand(word)) {
                (command, _) = (inner, words.next());
            }
            if std::ptr::eq(command, &top) {
                let is_placeholder = span.starts_with("reveille COMMAND");
                assert!(
                    !span.starts_with("reveille ") || is_placeholder,
                    "{}: {span}",
                    path.display()
                );
                continue;
            }
            for flag in
                words.take_while(|word| *word != "--").filter_map(|word| word.strip_prefix("--"))
            {
                let exists = command.get_arguments().any(|it| it.get_long() == Some(flag));
                assert!(exists, "{}: {span}", path.display());
            }
        }
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading_that_exist() {
    for (path, page) in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || Page::read(&target).anchors.iter().any(|it| it == heading);
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                path.display()
            );
        }
    }
}
