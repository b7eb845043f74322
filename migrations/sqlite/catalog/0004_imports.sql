CREATE TABLE imports (
    -- The source that its readings carry.
    id     INTEGER PRIMARY KEY,
    -- JSON: its file, author, state and counts.
    record TEXT NOT NULL
) STRICT;
