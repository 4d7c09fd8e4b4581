-- SQLite keeps a comment in the schema only if it stands within the column's definition.
ALTER TABLE runs ADD COLUMN cluster  -- a Ray address; NULL for this machine's queue
    TEXT;
ALTER TABLE runs ADD COLUMN node  -- the host in that cluster that it last ran on
    TEXT;
DROP INDEX runs_by_status;
CREATE INDEX runs_by_status ON runs (status, cluster);
