CREATE TABLE alarms (
    id       BIGINT PRIMARY KEY,
    body     TEXT NOT NULL,
    rule     TEXT NOT NULL,
    station  TEXT NOT NULL,
    slot     BIGINT NOT NULL,
    quantity TEXT NOT NULL,
    onset_ms BIGINT NOT NULL,
    end_ms   BIGINT NOT NULL,
    incident BIGINT,
    is_open  BIGINT NOT NULL,
    changed  BIGINT NOT NULL
);
CREATE INDEX alarms_by_series ON alarms (station, quantity, end_ms, onset_ms);
CREATE INDEX alarms_by_onset ON alarms (onset_ms, id);
CREATE INDEX alarms_by_incident ON alarms (incident);
CREATE INDEX alarms_by_change ON alarms (changed);
CREATE INDEX open_alarms ON alarms (id) WHERE is_open = 1;

CREATE TABLE deliveries (
    id         BIGINT PRIMARY KEY,
    channel    TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    message    TEXT NOT NULL,
    state      TEXT NOT NULL,
    attempts   BIGINT NOT NULL,
    due_ms     BIGINT NOT NULL,
    cause      TEXT NOT NULL
);
CREATE INDEX pending_deliveries ON deliveries (channel, due_ms) WHERE state = 'pending';

CREATE TABLE listening (
    id      BIGINT PRIMARY KEY,
    last_ms BIGINT NOT NULL
);

CREATE TABLE reviewed_overlays (
    station TEXT PRIMARY KEY,
    body    TEXT NOT NULL
);
