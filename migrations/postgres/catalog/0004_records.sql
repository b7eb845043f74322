CREATE TABLE records (
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    body    TEXT NOT NULL,
    changed BIGINT NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX records_by_change ON records (changed);

CREATE TABLE parcels (
    id       BIGINT PRIMARY KEY,
    sender   TEXT NOT NULL,
    time_ms  BIGINT NOT NULL,
    held     BIGINT NOT NULL,
    readings BYTEA NOT NULL
);

CREATE TABLE token_scopes (hash BYTEA PRIMARY KEY, scope TEXT NOT NULL);
