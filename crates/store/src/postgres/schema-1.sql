-- Text is compared by its bytes, so that names sort alike on every server and in SQLite.
-- Each `record` is JSON. The other columns repeat parts of it for indexes.

CREATE TABLE facts (name TEXT COLLATE "C" PRIMARY KEY, value TEXT COLLATE "C" NOT NULL);

CREATE TABLE replies (
    seq BIGINT PRIMARY KEY,
    request TEXT COLLATE "C" NOT NULL UNIQUE,
    reply TEXT COLLATE "C" NOT NULL
);

-- Apart from the task, so that a change of state never rewrites a megabyte of text.
CREATE TABLE texts (id BIGINT PRIMARY KEY, key TEXT COLLATE "C", text TEXT COLLATE "C" NOT NULL);
CREATE UNIQUE INDEX texts_by_key ON texts (key) WHERE key IS NOT NULL;

CREATE TABLE tasks (
    id BIGINT PRIMARY KEY,
    queue TEXT COLLATE "C" NOT NULL,
    state TEXT COLLATE "C" NOT NULL,
    priority BIGINT NOT NULL,
    -- Empty for any worker.
    only_for TEXT COLLATE "C" NOT NULL,
    pinned BIGINT NOT NULL,
    not_before BIGINT,
    since BIGINT NOT NULL,
    due_since BIGINT NOT NULL,
    record TEXT COLLATE "C" NOT NULL
);
CREATE INDEX tasks_by_state ON tasks (state, id);
CREATE INDEX tasks_to_claim ON tasks (queue, only_for, priority DESC, id) WHERE state = 'queued' AND not_before IS NULL;
CREATE INDEX tasks_awaiting ON tasks (only_for, pinned) WHERE state = 'queued' AND only_for <> '';
CREATE INDEX tasks_in_backoff ON tasks (not_before) WHERE not_before IS NOT NULL;
CREATE INDEX tasks_due ON tasks (queue, state, due_since) WHERE state IN ('queued', 'running', 'verifying');
CREATE INDEX tasks_finished ON tasks (queue, state, since) WHERE state IN ('done', 'failed');

CREATE TABLE dependencies (needs BIGINT, task BIGINT, PRIMARY KEY (needs, task));

-- So that `status` costs the same with a million tasks as with none.
CREATE TABLE counts (
    queue TEXT COLLATE "C",
    state TEXT COLLATE "C",
    count BIGINT NOT NULL,
    PRIMARY KEY (queue, state)
);

CREATE TABLE workers (
    name TEXT COLLATE "C" PRIMARY KEY,
    record TEXT COLLATE "C" NOT NULL,
    link TEXT COLLATE "C" NOT NULL
);

CREATE TABLE accounts (name TEXT COLLATE "C" PRIMARY KEY, record TEXT COLLATE "C" NOT NULL);

CREATE TABLE events (
    seq BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    worker TEXT COLLATE "C",
    task BIGINT,
    record TEXT COLLATE "C" NOT NULL
);
CREATE INDEX events_by_kind ON events (kind, seq);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_of_state ON events (worker, seq) WHERE kind = 'worker.state';
CREATE INDEX events_by_task ON events (task, seq) WHERE task IS NOT NULL;

CREATE TABLE transcripts (
    worker TEXT COLLATE "C" NOT NULL,
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    task BIGINT,
    record TEXT COLLATE "C" NOT NULL,
    UNIQUE (worker, seq)
);
CREATE INDEX transcripts_by_time ON transcripts (at);
CREATE INDEX transcripts_by_task ON transcripts (task, at, seq) WHERE task IS NOT NULL;

-- Sums that outlast the events that they count. Those for all time are at 0.
CREATE TABLE tallies (at BIGINT, name TEXT COLLATE "C", amount BIGINT NOT NULL, PRIMARY KEY (at, name));
