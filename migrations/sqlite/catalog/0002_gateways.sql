-- A gateway goes by the name of its token.
CREATE TABLE gateways (
    name      TEXT PRIMARY KEY,
    heard_ms  INTEGER,
    -- JSON: the last one.
    heartbeat TEXT
) STRICT, WITHOUT ROWID;

-- Outages, and readings that a gateway had to drop.
CREATE TABLE gateway_events (
    gateway  TEXT NOT NULL,
    kind     TEXT NOT NULL,
    id       INTEGER NOT NULL,
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL,
    readings INTEGER NOT NULL,
    PRIMARY KEY (gateway, kind, id)
) STRICT, WITHOUT ROWID;

-- Published configurations, and commands.
CREATE TABLE gateway_orders (
    gateway TEXT NOT NULL,
    kind    TEXT NOT NULL,
    -- When it was given, in Unix milliseconds, made unique.
    id      INTEGER NOT NULL,
    author  TEXT NOT NULL,
    body    TEXT NOT NULL,
    state   TEXT NOT NULL,
    -- What the gateway has said about it.
    answer  TEXT NOT NULL,
    PRIMARY KEY (gateway, kind, id)
) STRICT;

ALTER TABLE refusals ADD COLUMN kind INTEGER NOT NULL DEFAULT -1;
ALTER TABLE refusals ADD COLUMN admitted_by TEXT;
