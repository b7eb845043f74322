-- The twin of the SQLite migrations, which explain each column.

CREATE TABLE versions (subject TEXT PRIMARY KEY, version BIGINT NOT NULL);

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE stations (
    id      TEXT COLLATE "C" PRIMARY KEY,
    details TEXT NOT NULL,
    changed BIGINT NOT NULL
);
CREATE INDEX stations_by_change ON stations (changed);

CREATE TABLE sources (name TEXT PRIMARY KEY, id BIGINT NOT NULL);

CREATE TABLE users (name TEXT PRIMARY KEY, role TEXT NOT NULL, password_hash TEXT NOT NULL);

CREATE TABLE credentials (
    hash       BYTEA PRIMARY KEY,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    expires_ms BIGINT
);

CREATE TABLE audit (
    id      BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time_ms BIGINT NOT NULL,
    actor   TEXT NOT NULL,
    action  TEXT NOT NULL,
    detail  TEXT NOT NULL
);

CREATE TABLE refusals (
    total_bytes BIGINT PRIMARY KEY,
    total_count BIGINT NOT NULL,
    time_ms     BIGINT NOT NULL,
    sender      TEXT NOT NULL,
    station     TEXT,
    count       BIGINT NOT NULL,
    cause       TEXT NOT NULL,
    readings    BYTEA NOT NULL,
    kind        BIGINT NOT NULL,
    admitted_by TEXT
);

CREATE TABLE gateways (name TEXT COLLATE "C" PRIMARY KEY, heard_ms BIGINT, heartbeat TEXT);

CREATE TABLE gateway_events (
    gateway  TEXT COLLATE "C" NOT NULL,
    kind     TEXT NOT NULL,
    id       BIGINT NOT NULL,
    first_ms BIGINT NOT NULL,
    last_ms  BIGINT NOT NULL,
    readings BIGINT NOT NULL,
    PRIMARY KEY (gateway, kind, id)
);

CREATE TABLE gateway_orders (
    gateway TEXT COLLATE "C" NOT NULL,
    kind    TEXT NOT NULL,
    id      BIGINT NOT NULL,
    author  TEXT NOT NULL,
    body    TEXT NOT NULL,
    state   TEXT NOT NULL,
    answer  TEXT NOT NULL,
    PRIMARY KEY (gateway, kind, id)
);

-- Which shard stores each slot. One machine has a single shard, and needs no such table.
CREATE TABLE slot_shards (slot BIGINT PRIMARY KEY, shard TEXT NOT NULL);
