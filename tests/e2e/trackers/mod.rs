//! Queues that are fed from beads and from GitHub.

mod beads;
mod github;

/// Runs the first line of its task, which is the item's title.
const TITLES: &str =
    "[worker.w]\nagent = 'command'\ncommand = ['bash', '-c', 'read -r title; eval \"$title\"']\n";
