//! Finding tasks by their text, state, queue and concerns.

use std::collections::BTreeSet;

use reveille_core::concern::ConcernKind;
use reveille_core::{Task, TaskId};

use super::{Row, Transaction, Value, values};
use crate::{Result, TaskFilter};

impl Transaction<'_> {
    pub(super) fn search_ids(&self, filter: &TaskFilter) -> Result<Vec<TaskId>> {
        let TaskFilter { words, state, queues, concerns, before, limit } = filter;
        // The first format has no concerns, and no table of them.
        let has_none = concerns.as_ref().is_some_and(|kinds| kinds.is_empty() || self.format == 1);
        if has_none || queues.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let marks = |count| vec!["?"; count].join(", ");
        let (mut conditions, mut values) = (Vec::new(), Vec::<Value>::new());
        for word in words {
            let patterns = patterns(word);
            let each = format!("text {} ? ESCAPE '!'", self.session.like());
            conditions.push(format!("({})", vec![each; patterns.len()].join(" OR ")));
            values.extend(patterns.into_iter().map(Value::from));
        }
        conditions.extend(state.map(|state| format!("state = '{state}'")));
        if let Some(queues) = queues {
            conditions.push(format!("queue IN ({})", marks(queues.len())));
            values.extend(queues.iter().map(|queue| queue.as_str().into()));
        }
        if let Some(kinds) = concerns {
            let marks = marks(kinds.len());
            conditions.push(format!("id IN (SELECT task FROM concerns WHERE kind IN ({marks}))"));
            values.extend(kinds.iter().map(|kind| kind.as_str().into()));
        }
        conditions.push("id < ?".to_owned());
        values.extend_from_slice(values![before.unwrap_or(TaskId(u64::MAX)), *limit]);
        // The texts come first, as their rows are much smaller than the tasks'.
        let tables = if words.is_empty() { "tasks" } else { "texts JOIN tasks USING (id)" };
        let conditions = conditions.join(" AND ");
        let sql = format!("SELECT id FROM {tables} WHERE {conditions} ORDER BY id DESC LIMIT ?");
        Ok(self.session.query(&sql, &values)?.iter().filter_map(Row::task_id).collect())
    }

    /// Call it before the task is remembered as it now is.
    pub(super) fn index_concerns(&mut self, task: &Task, is_new: bool) -> Result<()> {
        let known = self.cache.get_mut().tasks.get(&task.id).map(kinds);
        let (stored, kinds) = (if is_new { Some(BTreeSet::new()) } else { known }, kinds(task));
        if stored.as_ref() == Some(&kinds) {
            return Ok(());
        }
        self.session.execute("DELETE FROM concerns WHERE task = ?", values![task.id])?;
        let insert = "INSERT INTO concerns VALUES (?, ?)";
        kinds
            .iter()
            .try_for_each(|kind| self.session.execute(insert, values![task.id, kind.as_str()]))
    }
}

fn kinds(task: &Task) -> BTreeSet<ConcernKind> {
    task.assessment.concerns().iter().map(|concern| concern.kind).collect()
}

/// Neither database knows the cases of other letters than ASCII's, so the usual ones are spelled out.
fn patterns(word: &str) -> BTreeSet<String> {
    let (lower, upper) = (word.to_lowercase(), word.to_uppercase());
    let capital = upper.chars().take(1).chain(lower.chars().skip(1)).collect();
    let pattern = |word: String| {
        let plain = word.to_ascii_lowercase().replace('!', "!!");
        format!("%{}%", plain.replace('%', "!%").replace('_', "!_"))
    };
    [word.to_owned(), lower, upper, capital].map(pattern).into()
}
