//! Putting what a pull request has to say under the headings of the repository's template.
//!
//! The template's own text stays, and no box in it is ticked, since nobody has done what it says.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Asked,
    Done,
    Checks,
    Concerns,
    Assumptions,
    Links,
}

impl Section {
    fn title(self) -> &'static str {
        match self {
            Self::Asked => "What was asked",
            Self::Done => "What was done",
            Self::Checks => "Checks",
            Self::Concerns => "Concerns",
            Self::Assumptions => "Assumptions",
            Self::Links => "Related",
        }
    }

    /// The one that belongs under a heading of the template.
    fn for_heading(heading: &str) -> Option<Self> {
        let by_words: [(Option<Self>, &[&str]); 6] = [
            (None, &["checklist", "type", "kind", "breaking", "changelog", "screenshot"]),
            (Some(Self::Checks), &["test", "verif", "validat"]),
            (Some(Self::Links), &["issue", "related", "ticket"]),
            (Some(Self::Concerns), &["risk", "concern"]),
            (Some(Self::Done), &["summary", "descri", "what", "change", "overview", "solution"]),
            (Some(Self::Asked), &["why", "motivation", "context", "background", "problem"]),
        ];
        let heading = heading.to_lowercase();
        by_words.into_iter().find(|(_, words)| words.iter().any(|word| heading.contains(word)))?.0
    }
}

/// A section that has no heading in the template comes before it, under one of its own.
pub(super) fn fill(template: &str, sections: impl Iterator<Item = (Section, String)>) -> String {
    let template = template.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut sections: Vec<_> = sections.collect();
    let (mut parts, mut copied, mut depth) = (Vec::new(), 0, 0_usize);
    for (event, range) in
        Parser::new_ext(&template, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match event {
            Event::Start(Tag::Heading { .. }) if depth == 0 => {
                let wanted = Section::for_heading(&template[range.clone()]);
                if let Some(index) =
                    sections.iter().position(|(section, _)| Some(*section) == wanted)
                {
                    let (section, text) = sections.remove(index);
                    parts.push(template[copied..range.end].trim_matches('\n').to_owned());
                    parts.push(format!("**{}**\n\n{text}", section.title()));
                    copied = range.end;
                }
                depth += 1;
            }
            Event::Start(_) => depth += 1,
            // Gitea keeps a template's name and labels there.
            Event::End(TagEnd::MetadataBlock(_)) if range.start == 0 => {
                (copied, depth) = (range.end, 0)
            }
            Event::End(_) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    parts.push(template[copied..].trim_matches('\n').trim_end().to_owned());
    let own =
        sections.into_iter().map(|(section, text)| format!("## {}\n\n{text}", section.title()));
    Vec::from_iter(own.chain(parts).filter(|part| !part.is_empty())).join("\n\n")
}
