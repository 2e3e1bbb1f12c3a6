-- For each task that comes after others, how many of those are unfinished, and how many have failed
-- or been cancelled. With these, the end of a task costs one small update for each that waits for it.
CREATE TABLE waits (task INTEGER PRIMARY KEY, unfinished INTEGER NOT NULL, broken INTEGER NOT NULL) STRICT;
INSERT INTO waits
SELECT task, sum(state NOT IN ('done', 'failed', 'cancelled')), sum(state IN ('failed', 'cancelled'))
FROM dependencies JOIN tasks ON id = needs GROUP BY task;

-- Ids up to these may have been given to tasks that a restored store no longer has.
CREATE TABLE skipped_ids (up_to INTEGER PRIMARY KEY) STRICT;

-- Records that could not be read, as they were found.
CREATE TABLE set_aside (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    subject TEXT NOT NULL,
    why TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;

-- Each run of `verify`, once for each task that waited for it.
CREATE TABLE checks (
    seq INTEGER PRIMARY KEY,
    task INTEGER NOT NULL,
    -- Null unless it passed, and the work is in git.
    passed_tree TEXT,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX checks_by_task ON checks (task, seq);
CREATE INDEX checks_by_tree ON checks (passed_tree) WHERE passed_tree IS NOT NULL;

-- The kinds of concern in each task's record, so that a search need not read every record.
CREATE TABLE concerns (task INTEGER, kind TEXT, PRIMARY KEY (task, kind)) STRICT, WITHOUT ROWID;

-- A record is an object, so that it can carry its version. This one was an array.
UPDATE facts SET value = '{"count":' || value || '}' WHERE name = 'proposed';
