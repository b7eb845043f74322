-- Raised with each change, so that a node can tell which of its copies are old.
CREATE TABLE versions (
    subject TEXT PRIMARY KEY,
    version INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The version of the stations at which the row last changed.
ALTER TABLE stations ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;

-- What has been set through the API, in place of the server's file.
CREATE TABLE settings (
    key   TEXT PRIMARY KEY,
    -- JSON
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;
