PRAGMA journal_mode = wal;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS evidence_index (
  evidence_id       TEXT PRIMARY KEY,
  control_id        TEXT,
  cde_id            TEXT,
  timestamp_utc     TEXT,
  s3_key            TEXT,
  evidence_sha256   TEXT,
  retention_expires TEXT,
  signed_by         TEXT,
  result            TEXT,
  slot_time         TEXT,    -- the time that decides the slot: the scheduler's if it named one, else timestamp_utc
  entry_index       INTEGER, -- the run's place in its control's log
  engine            TEXT,
  source            TEXT,
  run_id            TEXT,
  dataset_fqn       TEXT,
  column_name       TEXT,
  rule_id           TEXT,
  check_name        TEXT,
  severity          TEXT
);
CREATE INDEX IF NOT EXISTS evidence_by_slot ON evidence_index (control_id, slot_time, evidence_id);
CREATE TABLE IF NOT EXISTS index_cursor (control_id TEXT PRIMARY KEY, entries INTEGER NOT NULL);
COMMIT;
