CREATE TABLE stations (
    id      TEXT PRIMARY KEY,
    -- JSON: name, position and reporting periods.
    details TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Every stored reading carries the id of what sent it.
CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    id   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE users (
    name          TEXT PRIMARY KEY,
    role          TEXT NOT NULL,
    password_hash TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Tokens and browser sessions. Only a secret's SHA-256 is kept.
CREATE TABLE credentials (
    hash       BLOB PRIMARY KEY,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    -- NULL for a token.
    expires_ms INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
    id      INTEGER PRIMARY KEY,
    time_ms INTEGER NOT NULL,
    actor   TEXT NOT NULL,
    action  TEXT NOT NULL,
    detail  TEXT NOT NULL
) STRICT;

CREATE TABLE refusals (
    -- Running totals, this row included. They bound the table and count what fell out of it.
    total_bytes INTEGER PRIMARY KEY,
    total_count INTEGER NOT NULL,
    time_ms     INTEGER NOT NULL,
    sender      TEXT NOT NULL,
    station     TEXT,
    count       INTEGER NOT NULL,
    cause       TEXT NOT NULL,
    readings    BLOB NOT NULL
) STRICT;
