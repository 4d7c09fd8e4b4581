CREATE TABLE searches (
    id INTEGER PRIMARY KEY,
    study TEXT NOT NULL,
    fingerprint TEXT NOT NULL,  -- hashes the space and all else that a trial's value depends on
    space TEXT NOT NULL,  -- JSON: each setting's choices, or its range
    objective TEXT,  -- the column of `runs` that trials are judged by, once one has finished
    updated_at TEXT NOT NULL,
    UNIQUE (study, fingerprint)
);

CREATE TABLE trials (
    search_id INTEGER NOT NULL REFERENCES searches (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,  -- from 1
    settings TEXT NOT NULL,  -- JSON: the values tried
    status TEXT NOT NULL,  -- running, finished or failed
    runs TEXT NOT NULL,  -- JSON: the ids of its runs
    by_seed TEXT NOT NULL,  -- JSON: the objective for each seed, averaged over its datasets
    value REAL,  -- the mean of those
    error TEXT,  -- why it failed
    PRIMARY KEY (search_id, number)
) WITHOUT ROWID;
