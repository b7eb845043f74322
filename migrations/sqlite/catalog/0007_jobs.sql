CREATE TABLE jobs (
    -- Rises with the time of its submission.
    id       INTEGER PRIMARY KEY,
    -- Keeps a recurring job from being queued twice.
    token    TEXT UNIQUE,
    pool     TEXT NOT NULL,
    -- open, done, failed or cancelled.
    state    TEXT NOT NULL,
    ended_ms INTEGER,
    -- JSON: what lists show, what its tasks need, and what came of it.
    head     TEXT NOT NULL,
    outcome  TEXT NOT NULL,
    work     TEXT NOT NULL
) STRICT;
CREATE INDEX open_jobs ON jobs (id) WHERE state = 'open';

-- A job's last task is its merge.
CREATE TABLE tasks (
    job        INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    -- Whose owner it would best run on.
    slot       INTEGER,
    -- waiting, running, done, or dropped when its job ended without it.
    state      TEXT NOT NULL,
    -- The rest is about its latest run. Only the holder of that run's number may end it.
    run        INTEGER NOT NULL,
    node       TEXT NOT NULL,
    started_ms INTEGER NOT NULL,
    is_local   INTEGER NOT NULL,
    permille   INTEGER NOT NULL,
    failures   INTEGER NOT NULL,
    -- JSON
    stations   TEXT NOT NULL,
    outcome    TEXT NOT NULL,
    PRIMARY KEY (job, number)
) STRICT;
CREATE INDEX open_tasks ON tasks (job) WHERE state IN ('waiting', 'running');

-- The files that runs have written, and with run 0 the one that came with the job.
CREATE TABLE job_pieces (
    job    INTEGER NOT NULL,
    run    INTEGER NOT NULL,
    number INTEGER NOT NULL,
    size   INTEGER NOT NULL,
    -- gzip
    bytes  BLOB NOT NULL,
    PRIMARY KEY (job, run, number)
) STRICT;

-- Thousandths of a seat, on average over a few seconds.
CREATE TABLE pool_shares (
    time_ms INTEGER NOT NULL,
    pool    TEXT NOT NULL,
    held    INTEGER NOT NULL,
    fair    INTEGER NOT NULL,
    PRIMARY KEY (time_ms, pool)
) STRICT, WITHOUT ROWID;

CREATE TABLE reports (
    id       INTEGER PRIMARY KEY,
    -- The readings that it depends on.
    from_ms  INTEGER NOT NULL,
    to_ms    INTEGER NOT NULL,
    -- The newest.
    revision INTEGER NOT NULL,
    -- Rises when its period may have changed, and is 0 once that has been checked.
    doubt    INTEGER NOT NULL,
    -- It is not checked again before then.
    rest_ms  INTEGER NOT NULL,
    -- JSON: its terms, and how today's figures differ, which is empty if they do not.
    terms    TEXT NOT NULL,
    pending  TEXT NOT NULL
) STRICT;
CREATE INDEX reports_by_end ON reports (to_ms);

-- They never change.
CREATE TABLE report_revisions (
    report INTEGER NOT NULL,
    number INTEGER NOT NULL,
    -- JSON
    body   TEXT NOT NULL,
    PRIMARY KEY (report, number)
) STRICT;

-- How far the change feed has been compared with the reports. One row, if any.
CREATE TABLE report_cursor (
    id       INTEGER PRIMARY KEY,
    position TEXT NOT NULL
) STRICT;
