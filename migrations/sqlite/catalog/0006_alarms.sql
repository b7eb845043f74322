CREATE TABLE alarms (
    id       INTEGER PRIMARY KEY,
    -- JSON. The other columns repeat parts of it, for finding it.
    body     TEXT NOT NULL,
    rule     TEXT NOT NULL,
    -- Empty for a gateway's.
    station  TEXT NOT NULL,
    slot     INTEGER NOT NULL,
    -- Empty for a silence.
    quantity TEXT NOT NULL,
    onset_ms INTEGER NOT NULL,
    -- The largest integer while it goes on.
    end_ms   INTEGER NOT NULL,
    incident INTEGER,
    is_open  INTEGER NOT NULL,
    -- Each change has the next number, by which nodes and streams follow.
    changed  INTEGER NOT NULL
) STRICT;
CREATE INDEX alarms_by_series ON alarms (station, quantity, end_ms, onset_ms);
CREATE INDEX alarms_by_onset ON alarms (onset_ms, id);
CREATE INDEX alarms_by_incident ON alarms (incident);
CREATE INDEX alarms_by_change ON alarms (changed);
CREATE INDEX open_alarms ON alarms (id) WHERE is_open = 1;

-- The outbox, and the log of what became of each message.
CREATE TABLE deliveries (
    id         INTEGER PRIMARY KEY,
    channel    TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    -- JSON
    message    TEXT NOT NULL,
    state      TEXT NOT NULL,
    attempts   INTEGER NOT NULL,
    -- Of the next attempt while it is pending, and else of the last.
    due_ms     INTEGER NOT NULL,
    -- Why the last attempt failed.
    cause      TEXT NOT NULL
) STRICT;
CREATE INDEX pending_deliveries ON deliveries (channel, due_ms) WHERE state = 'pending';

-- When the server was last known to be listening for stations. One row, if any.
CREATE TABLE listening (
    id      INTEGER PRIMARY KEY,
    last_ms INTEGER NOT NULL
) STRICT;

-- The overlays that a station's alarms have been brought into line with.
CREATE TABLE reviewed_overlays (
    station TEXT PRIMARY KEY,
    body    TEXT NOT NULL
) STRICT;
