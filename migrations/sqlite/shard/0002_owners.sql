-- The last epoch that was given out.
CREATE TABLE epochs (last INTEGER NOT NULL) STRICT;
INSERT INTO epochs SELECT coalesce(max(epoch), 0) FROM slots;

-- Of the assignment under which the slot was claimed. An older one cannot claim it back.
ALTER TABLE slots ADD COLUMN term INTEGER NOT NULL DEFAULT 0;
WITH RECURSIVE every (slot) AS (SELECT 0 UNION ALL SELECT slot + 1 FROM every WHERE slot < 63)
INSERT OR IGNORE INTO slots (slot, epoch, sealed) SELECT slot, 0, 0 FROM every;

-- A bit for each slot that the row may hold readings of.
ALTER TABLE journal ADD COLUMN slots INTEGER NOT NULL DEFAULT -1;
