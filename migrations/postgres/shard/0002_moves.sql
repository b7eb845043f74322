ALTER TABLE slots
    -- The slot has left this shard, or is still on its way here. No node can claim it.
    ADD COLUMN away       BOOLEAN NOT NULL DEFAULT false,
    -- The last move that touched it here. The steps of an older one change nothing.
    ADD COLUMN move       BIGINT NOT NULL DEFAULT 0,
    -- Until then a balancer has it. If that dies, its owner takes it back.
    ADD COLUMN lent_until TIMESTAMPTZ NOT NULL DEFAULT '-infinity';
