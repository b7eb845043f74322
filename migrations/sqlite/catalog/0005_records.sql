-- Overlays, devices, limits and the like, of which every node keeps a copy.
CREATE TABLE records (
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    -- JSON, and null for one that has been removed.
    body    TEXT NOT NULL,
    -- The number of the change that last wrote it.
    changed INTEGER NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT;
CREATE INDEX records_by_change ON records (changed);

-- Readings on their way from one station to another, so that no crash can lose them.
CREATE TABLE parcels (
    id       INTEGER PRIMARY KEY,
    -- The id that they were sent under.
    sender   TEXT NOT NULL,
    time_ms  INTEGER NOT NULL,
    -- How many are not yet in their new place.
    held     INTEGER NOT NULL,
    readings BLOB NOT NULL
) STRICT;

CREATE TABLE token_scopes (
    hash  BLOB PRIMARY KEY,
    -- JSON: the actions and stations that it is kept to.
    scope TEXT NOT NULL
) STRICT, WITHOUT ROWID;
