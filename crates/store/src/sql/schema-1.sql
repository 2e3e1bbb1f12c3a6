-- In SQLite's spelling, which `postgres` turns into its own.
-- Each `record` is the core's own type as JSON. The other columns repeat parts of it for indexes.

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

CREATE TABLE replies (seq INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, reply TEXT NOT NULL) STRICT;

-- Apart from the task, so that a change of state never rewrites a megabyte of text.
CREATE TABLE texts (id INTEGER PRIMARY KEY , key TEXT, text TEXT NOT NULL) STRICT;
CREATE UNIQUE INDEX texts_by_key ON texts (key) WHERE key IS NOT NULL;

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    priority INTEGER NOT NULL,
    -- Empty for any worker.
    only_for TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    not_before INTEGER,
    since INTEGER NOT NULL,
    due_since INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_state ON tasks (state, id);
CREATE INDEX tasks_to_claim ON tasks (queue, only_for, priority DESC, id) WHERE state = 'queued' AND not_before IS NULL;
CREATE INDEX tasks_awaiting ON tasks (only_for, pinned) WHERE state = 'queued' AND only_for <> '';
CREATE INDEX tasks_in_backoff ON tasks (not_before) WHERE not_before IS NOT NULL;
CREATE INDEX tasks_due ON tasks (queue, state, due_since) WHERE state IN ('queued', 'running', 'verifying');
CREATE INDEX tasks_finished ON tasks (queue, state, since) WHERE state IN ('done', 'failed');

CREATE TABLE dependencies (needs INTEGER, task INTEGER, PRIMARY KEY (needs, task)) STRICT, WITHOUT ROWID;

-- So that `status` costs the same with a million tasks as with none.
CREATE TABLE counts (queue TEXT, state TEXT, count INTEGER NOT NULL, PRIMARY KEY (queue, state)) STRICT, WITHOUT ROWID;

CREATE TABLE workers (name TEXT PRIMARY KEY, record TEXT NOT NULL, link TEXT NOT NULL) STRICT;

CREATE TABLE accounts (name TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY ,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    worker TEXT,
    task INTEGER,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_kind ON events (kind, seq);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_of_state ON events (worker, seq) WHERE kind = 'worker.state';
CREATE INDEX events_by_task ON events (task, seq) WHERE task IS NOT NULL;

CREATE TABLE transcripts (
    worker TEXT NOT NULL,
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    task INTEGER,
    record TEXT NOT NULL,
    UNIQUE (worker, seq)
) STRICT;
CREATE INDEX transcripts_by_time ON transcripts (at);
CREATE INDEX transcripts_by_task ON transcripts (task, at, seq) WHERE task IS NOT NULL;

-- Sums that outlast the events that they count. Those for all time are at 0.
CREATE TABLE tallies (at INTEGER, name TEXT, amount INTEGER NOT NULL, PRIMARY KEY (at, name)) STRICT, WITHOUT ROWID;
