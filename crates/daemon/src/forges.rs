//! Polling forges, each on a thread of its own. This is the only place that their tokens go.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use reveille_config::{Config, Forge, TrackerKind};
use reveille_core::QueueName;
use reveille_core::forge::{Answer, Request, Trouble};
use reveille_core::source::Item;
use reveille_engine::Input;
use reveille_forges::Follower;

use crate::run::{Inbox, Message};

/// Each queue's follower is kept, for what it knows to be unchanged.
#[derive(Default)]
pub(crate) struct Forges(BTreeMap<QueueName, Arc<Mutex<Option<Follower>>>>);

impl Forges {
    pub(crate) fn poll(
        &mut self,
        queue: QueueName,
        requests: Vec<Request>,
        is_regular: bool,
        config: Arc<Config>,
        inbox: Inbox,
    ) {
        let follower = self.0.entry(queue.clone()).or_default().clone();
        std::thread::spawn(move || {
            // It is held until the answers are sent, so those of two polls keep their order.
            let mut follower = follower.lock().unwrap_or_else(PoisonError::into_inner);
            let forge = config.forges.get(&queue);
            follower.take_if(|follower| Some(follower.config()) != forge);
            let answers = match forge {
                Some(forge) => {
                    let follower = follower.get_or_insert_with(|| Follower::new(forge.clone()));
                    follower.poll(&requests, is_regular, |item| issue_of(item, forge, &config))
                }
                None => requests.iter().map(without_forge).collect(),
            };
            inbox
                .blocking_send(Message::Input(Input::ForgeAnswered { queue, answers, is_regular }))
                .ok();
        });
    }
}

/// How a pull request names an item, if that is an issue on the same forge.
fn issue_of(item: &Item, forge: &Forge, config: &Config) -> Option<String> {
    let TrackerKind::GitHub { api, repo } = &config.trackers.get(&item.source)?.kind else {
        return None;
    };
    let repo = if repo.eq_ignore_ascii_case(&forge.repo) { "" } else { repo };
    (api.trim_end_matches('/') == forge.api).then(|| format!("{repo}#{}", item.id))
}

fn without_forge(request: &Request) -> Answer {
    let why = "its queue's forge has left the config; restore that until this pull request has ended, or cancel the task".to_owned();
    Answer {
        task: request.task,
        seen: None,
        changed: None,
        trouble: Some(Trouble { why, until: None, needs_person: true }),
    }
}
