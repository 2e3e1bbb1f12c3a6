//! Drawing. Colour only repeats what the words say, and all text goes through [`one_line`].

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row, Table, TableState};
use reveille_api::view::Overview;
use reveille_core::health::Severity;
use reveille_core::{WorkerState, text};

use super::Top;
use super::keys::Target;
use crate::commands::status;
use crate::print::{self, one_line};

/// Those of a worker's row that are neither its name nor its notes.
const FIXED_COLUMNS: usize = 26;
const KEYS: &str =
    "a add  t tell  p pause  ⏎ attach  ⇥ inbox  y approve  n reject  r answer  q quit";

pub(super) fn draw(top: &Top, frame: &mut Frame) {
    let [head, body, foot] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(frame.area());
    let width = usize::from(body.width);
    frame.render_widget(verdict(top, width), head);
    footer(top, frame, foot);
    let Some(reading) = &top.reading else { return };

    let summary = status::summary(&reading.status);
    let part = |rows: usize, share: u16| {
        if rows == 0 { 0 } else { (rows as u16).saturating_add(1).min(body.height / share) }
    };
    let hold = top.selected_worker().and_then(|worker| worker.hold.as_ref());
    let heights = [
        part(reading.status.workers.len(), 3),
        hold.map_or(0, |_| 1),
        part(summary.len(), 4),
        part(reading.inbox.len(), 5),
    ];
    let [workers, remedy, queues, inbox, transcript] =
        Layout::vertical(heights.map(Length).into_iter().chain([Fill(1)])).areas(body);

    let longest = reading
        .status
        .workers
        .iter()
        .map(|worker| worker.name.as_str().len() as u16)
        .max()
        .unwrap_or(0);
    let room = width.saturating_sub(usize::from(longest) + FIXED_COLUMNS);
    let rows = reading.status.workers.iter().map(|worker| {
        let [name, state, age, notes] = status::worker(worker, reading.status.projects.len() > 1);
        Row::new([
            Cell::from(name),
            Cell::from(state).fg(colour(worker.state)),
            Cell::from(age),
            Cell::from(one_line(&notes, room)),
        ])
    });
    let at =
        reading.status.workers.iter().position(|worker| Some(&worker.name) == top.worker.as_ref());
    list(
        frame,
        workers,
        Table::new(rows, [Length(longest), Length(12), Length(6), Fill(1)]),
        "Workers",
        at,
        !top.in_inbox,
    );
    if let Some(hold) = hold {
        frame.render_widget(
            Line::from(one_line(&format!("Ended by {}", hold.ended_by), width)).dim(),
            remedy,
        );
    }

    let longest = summary.iter().map(|[name, _]| name.len() as u16).max().unwrap_or(0);
    let rows =
        summary.iter().map(|cells| Row::new(cells.each_ref().map(|cell| one_line(cell, width))));
    frame.render_widget(
        Table::new(rows, [Length(longest), Fill(1)])
            .column_spacing(2)
            .block(titled("Queues and accounts")),
        queues,
    );

    let rows = reading.inbox.iter().map(|item| {
        Row::new([one_line(
            &format!("{} ({}): {}", item.subject, item.kind, item.text),
            width.saturating_sub(2),
        )])
    });
    let at = reading.inbox.iter().position(|item| Some(&item.subject) == top.item.as_ref());
    list(
        frame,
        inbox,
        Table::new(rows, [Fill(1)]),
        &format!("Waiting for you: {}", reading.inbox.len()),
        at,
        top.in_inbox,
    );

    match top.selected_item().filter(|_| top.in_inbox) {
        Some(item) => {
            let whole = Paragraph::new(text::harmless(&format!("{}\n\n{}", item.text, item.fix)))
                .wrap(Default::default());
            frame.render_widget(whole.block(titled(&one_line(&item.subject, width))), transcript);
        }
        None => said(top, frame, transcript),
    }
}

fn verdict(top: &Top, width: usize) -> Line<'static> {
    let (word, colour, why) = match (&top.outage, &top.reading) {
        (Some(outage), _) => ("cannot tell", Color::Red, outage.clone()),
        (None, None) => ("reading", Color::Reset, String::new()),
        (None, Some(Overview { doctor, .. })) => {
            match doctor.findings.iter().find(|finding| finding.severity == Severity::Error) {
                Some(finding) => {
                    ("NOT healthy", Color::Red, format!("{}: {}", finding.subject, finding.problem))
                }
                None => ("healthy", Color::Green, String::new()),
            }
        }
    };
    Line::from(vec![
        "Reveille  ".bold(),
        word.fg(colour).bold(),
        "  ".into(),
        one_line(&why, width.saturating_sub(23)).into(),
    ])
}

fn list(
    frame: &mut Frame,
    area: Rect,
    table: Table,
    title: &str,
    selected: Option<usize>,
    has_keys: bool,
) {
    let table = table.block(titled(title)).column_spacing(2).highlight_symbol(if has_keys {
        "> "
    } else {
        "· "
    });
    let table =
        table.row_highlight_style(if has_keys { Style::new().bold() } else { Style::new() });
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}

fn said(top: &Top, frame: &mut Frame, area: Rect) {
    let (width, rows) =
        (usize::from(area.width).saturating_sub(17), usize::from(area.height).saturating_sub(1));
    let lines = top.transcript[top.transcript.len().saturating_sub(rows)..].iter().map(|entry| {
        let (line, speaker) = (&entry.line, print::speaker(entry.line.speaker));
        Line::from(vec![
            format!("{} {speaker:<7} ", print::clock(line.at)).dim(),
            one_line(&line.text, width).into(),
        ])
    });
    let title =
        top.worker.as_ref().map_or(String::new(), |worker| format!("Transcript of {worker}"));
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()).block(titled(&title)), area);
}

fn footer(top: &Top, frame: &mut Frame, area: Rect) {
    let Some(prompt) = &top.prompt else {
        let line = if top.notice.is_empty() {
            Line::from(KEYS).reversed()
        } else {
            Line::from(one_line(&top.notice, area.width.into())).bold()
        };
        return frame.render_widget(line, area);
    };
    let lead = match &prompt.target {
        Target::NewTask => "New task: ".to_owned(),
        Target::Message(worker) => format!("Tell {worker}: "),
        Target::Answer(subject) => format!("Answer {subject}: "),
    };
    let line = Line::from(vec![
        lead.bold(),
        text::harmless(&prompt.typed).replace(['\n', '\t'], "⏎").into(),
    ]);
    let end = line.width().min(usize::from(u16::MAX)) as u16;
    let hidden = end.saturating_sub(area.width.saturating_sub(1));
    frame.render_widget(Paragraph::new(line).scroll((0, hidden)), area);
    frame.set_cursor_position((end - hidden, area.y));
}

fn titled(title: &str) -> Block<'static> {
    Block::new()
        .borders(Borders::TOP)
        .border_style(Style::new().dim())
        .title(format!("{title} ").not_dim().bold())
}

fn colour(state: WorkerState) -> Color {
    use WorkerState::*;
    match state {
        Working => Color::Green,
        Idle | Starting | Paused | Stopping | Stopped => Color::Reset,
        NeedsInput => Color::Cyan,
        RateLimited | OverBudget | Retrying | ContextFull | Blocked => Color::Yellow,
        NoCredit | AuthDead | Stalled | Dead | DeadShell | Absent | Unknown | GaveUp => Color::Red,
    }
}
