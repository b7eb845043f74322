CREATE TABLE jobs (
    id       BIGINT PRIMARY KEY,
    token    TEXT UNIQUE,
    pool     TEXT NOT NULL,
    state    TEXT NOT NULL,
    ended_ms BIGINT,
    head     TEXT NOT NULL,
    outcome  TEXT NOT NULL,
    work     TEXT NOT NULL
);
CREATE INDEX open_jobs ON jobs (id) WHERE state = 'open';

CREATE TABLE tasks (
    job        BIGINT NOT NULL,
    number     BIGINT NOT NULL,
    slot       BIGINT,
    state      TEXT NOT NULL,
    run        BIGINT NOT NULL,
    node       TEXT NOT NULL,
    started_ms BIGINT NOT NULL,
    is_local   BIGINT NOT NULL,
    permille   BIGINT NOT NULL,
    failures   BIGINT NOT NULL,
    stations   TEXT NOT NULL,
    outcome    TEXT NOT NULL,
    PRIMARY KEY (job, number)
);
CREATE INDEX open_tasks ON tasks (job) WHERE state IN ('waiting', 'running');

CREATE TABLE job_pieces (
    job    BIGINT NOT NULL,
    run    BIGINT NOT NULL,
    number BIGINT NOT NULL,
    size   BIGINT NOT NULL,
    bytes  BYTEA NOT NULL,
    PRIMARY KEY (job, run, number)
);

CREATE TABLE pool_shares (
    time_ms BIGINT NOT NULL,
    pool    TEXT NOT NULL,
    held    BIGINT NOT NULL,
    fair    BIGINT NOT NULL,
    PRIMARY KEY (time_ms, pool)
);

CREATE TABLE reports (
    id       BIGINT PRIMARY KEY,
    -- The readings that it depends on.
    from_ms  BIGINT NOT NULL,
    to_ms    BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    doubt    BIGINT NOT NULL,
    rest_ms  BIGINT NOT NULL,
    terms    TEXT NOT NULL,
    pending  TEXT NOT NULL
);
CREATE INDEX reports_by_end ON reports (to_ms);

CREATE TABLE report_revisions (
    report BIGINT NOT NULL,
    number BIGINT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (report, number)
);

CREATE TABLE report_cursor (
    id       BIGINT PRIMARY KEY,
    position TEXT NOT NULL
);
