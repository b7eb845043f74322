-- The load that the balancer measured, by which the master deals the slots out.
ALTER TABLE slot_shards ADD COLUMN weight BIGINT NOT NULL DEFAULT 1;

-- Nodes and shards that are to have no slots.
CREATE TABLE drained (kind TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (kind, name));

CREATE SEQUENCE move_ids;

-- Slots on their way between shards.
CREATE TABLE slot_moves (
    slot         BIGINT PRIMARY KEY,
    id           BIGINT NOT NULL DEFAULT nextval('move_ids'),
    source       TEXT NOT NULL,
    target       TEXT NOT NULL,
    step         TEXT NOT NULL,
    copied_bytes BIGINT NOT NULL DEFAULT 0,
    total_bytes  BIGINT NOT NULL,
    updated_ms   BIGINT NOT NULL
);

-- The move that has brought in one machine's data, until its slots are opened.
CREATE TABLE adoption (move BIGINT NOT NULL);

-- While there is a row, these two stand in for ZooKeeper.
CREATE TABLE forced_master (node TEXT NOT NULL, assignment TEXT);
CREATE TABLE roll_call (node TEXT COLLATE "C" PRIMARY KEY, member TEXT NOT NULL, heard TIMESTAMPTZ NOT NULL);
