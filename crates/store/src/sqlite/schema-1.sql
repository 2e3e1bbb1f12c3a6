-- Each `record` is the core's own type as JSON. The other columns repeat parts of it for indexes.

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

CREATE TABLE replies (seq INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, reply TEXT NOT NULL) STRICT;

-- Apart from the task, so that a change of state never rewrites a megabyte of text.
CREATE TABLE texts (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, text TEXT NOT NULL) STRICT;
CREATE UNIQUE INDEX texts_by_key ON texts (key) WHERE key IS NOT NULL;

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    priority INTEGER NOT NULL,
    only_for TEXT,
    pinned INTEGER NOT NULL,
    not_before INTEGER,
    since INTEGER NOT NULL,
    due_since INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_state ON tasks (state, id);
CREATE INDEX tasks_to_claim ON tasks (queue, only_for, priority DESC, id) WHERE state = 'queued' AND not_before IS NULL;
CREATE INDEX tasks_awaiting ON tasks (only_for, pinned) WHERE state = 'queued' AND only_for IS NOT NULL;
CREATE INDEX tasks_in_backoff ON tasks (not_before) WHERE not_before IS NOT NULL;
CREATE INDEX tasks_due ON tasks (queue, due_since) WHERE state IN ('queued', 'running', 'verifying');
CREATE INDEX tasks_finished ON tasks (queue, state, since) WHERE state IN ('done', 'failed');

CREATE TABLE dependencies (needs INTEGER, task INTEGER, PRIMARY KEY (needs, task)) STRICT, WITHOUT ROWID;

-- Kept by triggers, so that `status` costs the same with a million tasks as with none.
CREATE TABLE counts (queue TEXT, state TEXT, count INTEGER NOT NULL, PRIMARY KEY (queue, state)) STRICT, WITHOUT ROWID;
CREATE TRIGGER count_new AFTER INSERT ON tasks BEGIN
    INSERT INTO counts VALUES (new.queue, new.state, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER count_changed AFTER UPDATE OF state ON tasks WHEN old.state <> new.state BEGIN
    UPDATE counts SET count = count - 1 WHERE queue = old.queue AND state = old.state;
    INSERT INTO counts VALUES (new.queue, new.state, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;

CREATE TABLE workers (name TEXT PRIMARY KEY, record TEXT NOT NULL, link TEXT NOT NULL) STRICT;

CREATE TABLE accounts (name TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    worker TEXT,
    task INTEGER,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_kind ON events (kind);
CREATE INDEX events_by_task ON events (task) WHERE task IS NOT NULL;

CREATE TABLE transcripts (worker TEXT NOT NULL, seq INTEGER NOT NULL, record TEXT NOT NULL, UNIQUE (worker, seq)) STRICT;
