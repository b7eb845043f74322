-- The twin of the SQLite migrations, which explain each column.

CREATE TABLE epochs (last BIGINT NOT NULL);
INSERT INTO epochs VALUES (0);

CREATE TABLE slots (
    slot   INTEGER PRIMARY KEY,
    epoch  BIGINT NOT NULL DEFAULT 0,
    sealed BIGINT NOT NULL DEFAULT 0,
    term   BIGINT NOT NULL DEFAULT 0
);
INSERT INTO slots (slot) SELECT generate_series(0, 63);

CREATE TABLE journal (
    sequence BIGINT PRIMARY KEY,
    slots    BIGINT NOT NULL,
    data     BYTEA NOT NULL
);

CREATE TABLE stations (
    station TEXT COLLATE "C" PRIMARY KEY,
    slot    INTEGER NOT NULL,
    state   BYTEA NOT NULL
);

CREATE TABLE chunks (
    id       BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    station  TEXT COLLATE "C" NOT NULL,
    first_ms BIGINT NOT NULL,
    last_ms  BIGINT NOT NULL,
    weight   BIGINT NOT NULL,
    summary  BYTEA,
    data     BYTEA NOT NULL
);
CREATE INDEX chunks_by_time ON chunks (station, last_ms, first_ms, weight);

-- The blobs are compressed already.
ALTER TABLE journal ALTER data SET STORAGE EXTERNAL;
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL, ALTER summary SET STORAGE EXTERNAL;
-- Merged chunks leave dead rows, which should not wait for a fifth of a large table.
ALTER TABLE chunks SET (autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_scale_factor = 0.02);
