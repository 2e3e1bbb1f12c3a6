//! An agent's requests for permission to make a tool call, which are answered one at a time.

use crate::observation::Request;
use crate::record::{mirror, worker as stored};

/// Requests beyond this many at once are declined.
const MOST: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Requests {
    /// The one that has been put to a person.
    asked: Option<Request>,
    /// The rest, oldest first.
    waiting: Vec<Request>,
}

impl Requests {
    pub(crate) fn has_room(&self) -> bool {
        self.asked.iter().len() + self.waiting.len() < MOST
    }

    pub(crate) fn push(&mut self, request: Request) {
        self.waiting.push(request);
    }

    /// The one that is to be answered next.
    pub(crate) fn first(&self) -> Option<&Request> {
        self.asked.as_ref().or(self.waiting.first())
    }

    /// Marks the first as put to a person. Returns whether it has yet to be.
    pub(crate) fn mark_first_asked(&mut self) -> bool {
        let is_new = self.asked.is_none();
        self.asked = self.take_first();
        is_new
    }

    pub(super) fn take_first(&mut self) -> Option<Request> {
        self.asked.take().or_else(|| (!self.waiting.is_empty()).then(|| self.waiting.remove(0)))
    }

    /// Returns whether a person had been asked about it.
    pub(crate) fn withdraw(&mut self, id: &str) -> bool {
        self.waiting.retain(|request| request.id != id);
        self.asked.take_if(|request| request.id == id).is_some()
    }
}

mirror!(struct Requests = stored::Requests { asked, waiting });
