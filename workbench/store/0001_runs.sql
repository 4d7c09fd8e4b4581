CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- never used twice
    name TEXT NOT NULL DEFAULT '',
    status TEXT NOT NULL DEFAULT 'queued',  -- queued, running, finished, failed, stopped or lost
    algo TEXT NOT NULL,
    dataset TEXT NOT NULL,  -- a short name; the spec holds the path
    corruption TEXT NOT NULL,  -- such as 'state:random+reward:random', or 'none'
    preset TEXT NOT NULL,
    seed INTEGER NOT NULL,
    task TEXT,  -- NULL without an environment
    family TEXT,
    step INTEGER NOT NULL DEFAULT 0,  -- updates done
    steps INTEGER NOT NULL,  -- updates planned

    -- The first split of the latest evaluation: the final one, once the run has finished.
    evaluated_step INTEGER,
    score REAL,
    return_mean REAL,
    success_rate REAL,
    action_error REAL,
    best_score REAL,  -- chosen on the test episodes, so it flatters
    best_step INTEGER,

    seconds REAL NOT NULL DEFAULT 0,  -- summed over resumptions
    updates_per_second REAL,
    stage TEXT,  -- what a running run is doing, such as 'training the attacker'
    stage_done INTEGER,
    stage_total INTEGER,
    device TEXT,  -- the slot it was last given
    pid INTEGER,  -- while running
    attempts INTEGER NOT NULL DEFAULT 0,  -- workers started
    stopping INTEGER NOT NULL DEFAULT 0,  -- asked to stop, and not yet stopped
    error TEXT,  -- why it failed or was lost
    notes TEXT NOT NULL DEFAULT '',
    created_at TEXT NOT NULL,  -- ISO 8601, UTC
    started_at TEXT,
    ended_at TEXT,

    identity TEXT NOT NULL,  -- hashes the data, the settings and the method's revision
    group_id TEXT NOT NULL,  -- the same without the seeds: runs that may be pooled
    dataset_hash TEXT NOT NULL,
    choices TEXT NOT NULL,  -- JSON: the settings that the user chose
    spec TEXT NOT NULL,  -- JSON: every setting, after the preset
    facts TEXT NOT NULL DEFAULT '{}',  -- JSON: hardware, precision, versions, derived values
    corrections TEXT NOT NULL DEFAULT '{}',  -- JSON: the latest row of each element
    messages TEXT NOT NULL DEFAULT '[]',  -- JSON: what the run wants its user to know
    launch TEXT NOT NULL DEFAULT '{}',  -- JSON: the interpreter, GPUs and variables to start with
    revision INTEGER NOT NULL DEFAULT 0  -- the clock at this run's latest change
);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_identity ON runs (identity);
CREATE INDEX runs_by_revision ON runs (revision);

CREATE TABLE metrics (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    step INTEGER NOT NULL,
    value REAL,  -- the mean since the last report; NULL is NaN
    PRIMARY KEY (run_id, name, step)
) WITHOUT ROWID;

CREATE TABLE timings (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    step INTEGER NOT NULL,
    seconds REAL,
    updates_per_second REAL,
    PRIMARY KEY (run_id, step)
) WITHOUT ROWID;

CREATE TABLE corrections (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    element TEXT NOT NULL,
    step INTEGER NOT NULL,
    count INTEGER NOT NULL,  -- distinct samples rewritten so far
    precision REAL,  -- these three are NULL unless the corruption was ours
    recall REAL,
    error_left REAL,  -- squared error against the clean values, now over as given
    PRIMARY KEY (run_id, element, step)
) WITHOUT ROWID;

CREATE TABLE evaluations (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    origin TEXT NOT NULL,  -- 'training', or 'eval' for one asked for afterwards
    step INTEGER NOT NULL,
    seconds REAL,
    split TEXT NOT NULL,  -- '' where the task has one set of start states
    headline INTEGER NOT NULL,  -- 1 for the first split
    perturbation TEXT,  -- the test-time mode, or NULL
    scale REAL NOT NULL,  -- of the perturbation
    target_return REAL,
    seed INTEGER,  -- NULL for the run's own
    episodes INTEGER NOT NULL,
    score REAL,  -- 0 to 100 between the task's reference returns; NULL without them
    return_mean REAL,
    success_rate REAL,  -- 0 to 1
    action_error REAL  -- on held-out episodes, where there is no simulator
);
CREATE INDEX evaluations_by_run ON evaluations (run_id, origin, step);

CREATE TABLE episodes (
    evaluation_id INTEGER NOT NULL REFERENCES evaluations (id) ON DELETE CASCADE,
    episode INTEGER NOT NULL,
    total_reward REAL,
    length INTEGER NOT NULL,
    success INTEGER,
    details TEXT,  -- JSON that is the task's own, such as a path through Four Rooms
    PRIMARY KEY (evaluation_id, episode)
) WITHOUT ROWID;

CREATE TABLE tags (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    tag TEXT NOT NULL,
    PRIMARY KEY (run_id, tag)
) WITHOUT ROWID;

CREATE TABLE studies (
    name TEXT PRIMARY KEY,
    metadata TEXT NOT NULL  -- JSON: title, description and report, as last swept
);

CREATE TABLE study_runs (
    run_id INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    study TEXT NOT NULL REFERENCES studies (name) ON DELETE CASCADE,
    label TEXT NOT NULL,  -- of the block that asked for the run, or ''
    PRIMARY KEY (run_id, study, label)
) WITHOUT ROWID;

CREATE TABLE slots (
    device TEXT PRIMARY KEY,  -- only devices whose default was changed
    slots INTEGER NOT NULL
);

CREATE TABLE clock (
    revision INTEGER NOT NULL  -- one row, raised by every write, so that viewers can poll cheaply
);
INSERT INTO clock VALUES (0);

CREATE VIEW results AS
    -- One row per finished run. A run that was repeated exactly counts once.
    SELECT id, name, algo, dataset, corruption,
        json_extract(spec, '$.rate') AS rate, json_extract(spec, '$.scale') AS scale,
        preset, seed, steps, score, best_score, return_mean, success_rate, action_error,
        seconds, group_id
    FROM runs
    WHERE id IN (SELECT max(id) FROM runs WHERE status = 'finished' GROUP BY identity);

CREATE VIEW curves AS
    -- The learning curves: one row per evaluation during training and split.
    SELECT run_id, algo, dataset, corruption, runs.seed, split, e.step, e.seconds,
        e.score, e.return_mean, e.success_rate, e.action_error, group_id
    FROM evaluations AS e JOIN runs ON runs.id = run_id
    WHERE origin = 'training';

CREATE VIEW settings AS
    -- One row per run and setting.
    SELECT runs.id AS run_id, setting.key AS name, setting.value
    FROM runs, json_each(runs.spec) AS setting;
