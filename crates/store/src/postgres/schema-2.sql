-- For each task that comes after others, how many of those are unfinished, and how many have failed
-- or been cancelled. Its rows change often, so each page is left room for their new versions.
CREATE TABLE waits (task BIGINT PRIMARY KEY, unfinished BIGINT NOT NULL, broken BIGINT NOT NULL)
WITH (fillfactor = 40);
INSERT INTO waits
SELECT task,
    count(*) FILTER (WHERE state NOT IN ('done', 'failed', 'cancelled')),
    count(*) FILTER (WHERE state IN ('failed', 'cancelled'))
FROM dependencies JOIN tasks ON id = needs GROUP BY task;

-- Ids up to these may have been given to tasks that a restored store no longer has.
CREATE TABLE skipped_ids (up_to BIGINT PRIMARY KEY);

-- Records that could not be read, as they were found.
CREATE TABLE set_aside (
    seq BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    subject TEXT COLLATE "C" NOT NULL,
    why TEXT COLLATE "C" NOT NULL,
    record TEXT COLLATE "C" NOT NULL
);

-- Each run of `verify`, once for each task that waited for it.
CREATE TABLE checks (
    seq BIGINT PRIMARY KEY,
    task BIGINT NOT NULL,
    -- Null unless it passed, and the work is in git.
    passed_tree TEXT COLLATE "C",
    record TEXT COLLATE "C" NOT NULL
);
CREATE INDEX checks_by_task ON checks (task, seq);
CREATE INDEX checks_by_tree ON checks (passed_tree) WHERE passed_tree IS NOT NULL;

-- The kinds of concern in each task's record, so that a search need not read every record.
CREATE TABLE concerns (task BIGINT, kind TEXT COLLATE "C", PRIMARY KEY (task, kind));

-- A record is an object, so that it can carry its version. This one was an array.
UPDATE facts SET value = '{"count":' || value || '}' WHERE name = 'proposed';
