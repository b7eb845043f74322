-- Stations hash to slots. Only the holder of a slot's epoch may write for it.
CREATE TABLE slots (
    slot   INTEGER PRIMARY KEY,
    epoch  INTEGER NOT NULL,
    -- Journal rows up to this sequence number are in chunks, for every station of the slot.
    sealed INTEGER NOT NULL
) STRICT;

-- One row for each group commit.
CREATE TABLE journal (
    sequence INTEGER PRIMARY KEY,
    data     BLOB NOT NULL
) STRICT;

-- What a restart must know of each station without reading its chunks.
CREATE TABLE stations (
    station TEXT PRIMARY KEY,
    slot    INTEGER NOT NULL,
    state   BLOB NOT NULL
) STRICT, WITHOUT ROWID;

-- The chunks of one station never overlap in time.
CREATE TABLE chunks (
    -- Never reused, so an id stands for one content.
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    station  TEXT NOT NULL,
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL,
    weight   INTEGER NOT NULL,
    -- Before `data`, so that reading it does not walk through that blob's pages.
    summary  BLOB,
    data     BLOB NOT NULL
) STRICT;
CREATE INDEX chunks_by_time ON chunks (station, last_ms, first_ms, weight);
