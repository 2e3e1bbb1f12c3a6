//! The report as Markdown, for a chat or an issue. Whatever an agent wrote stays plain text in it.

use reveille_api::view::Report;

use super::{TEXT, TITLE, gist, heading, name_of, summary, tables, title_of};
use crate::print::one_line;

pub(super) fn of(report: &Report) -> String {
    let mut lines = vec![format!("# Reveille's report\n\n{}", summary(report))];
    for items in report.items.chunk_by(|one, other| one.section == other.section) {
        lines.push(format!("\n## {}\n", heading(items[0].section, report)));
        for item in items {
            let title = Some(escaped(title_of(item), TITLE * 2)).filter(|title| !title.is_empty());
            let words =
                Vec::from_iter(title.into_iter().chain([escaped(&gist(item), TEXT)])).join(": ");
            lines.push(format!(
                "- **{}** {words} → {}",
                escaped(&name_of(item, report), TEXT),
                code(&item.command)
            ));
        }
    }
    for (title, rows) in tables(report) {
        lines.push(format!("\n## {title}\n\n| | | Cost |\n|---|---|---|"));
        rows.iter().for_each(|row| {
            lines.push(format!("| {} |", row.each_ref().map(|it| escaped(it, TEXT)).join(" | ")))
        });
    }
    lines.join("\n")
}

fn escaped(text: &str, columns: usize) -> String {
    let mut plain = String::new();
    for c in one_line(text, columns).chars() {
        plain.extend("\\`*_[]<>&|~!#$@".contains(c).then_some('\\'));
        plain.push(c);
    }
    plain
}

fn code(text: &str) -> String {
    let text = text.replace('\n', " ");
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}
