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
  severity          TEXT,
  input_hash        TEXT,
  input_hashes      TEXT,    -- an envelope's inputs' hashes, as a JSON array
  output_hash       TEXT,
  file_hash         TEXT,    -- of the bytes of the file that a check read, or that a job made
  job_id            TEXT,    -- set for every envelope, and for no check
  envelope_run_id   TEXT,
  envelope_time     TEXT,
  prompt_version    TEXT,
  parent_invocation TEXT
);
CREATE INDEX IF NOT EXISTS evidence_by_slot ON evidence_index (control_id, slot_time, evidence_id, entry_index);
CREATE INDEX IF NOT EXISTS evidence_by_run ON evidence_index (run_id, control_id, slot_time, evidence_id);
CREATE INDEX IF NOT EXISTS evidence_by_subject
  ON evidence_index (control_id, cde_id || ' ' || ifnull(dataset_fqn, ''), slot_time, evidence_id);
CREATE INDEX IF NOT EXISTS evidence_by_check ON evidence_index (control_id, check_name, slot_time, evidence_id);
CREATE INDEX IF NOT EXISTS evidence_not_passed ON evidence_index (result, control_id, slot_time, evidence_id)
  WHERE result <> 'pass';
CREATE INDEX IF NOT EXISTS evidence_by_input_hash ON evidence_index (input_hash, control_id)
  WHERE input_hash IS NOT NULL;
CREATE INDEX IF NOT EXISTS evidence_by_output_hash ON evidence_index (output_hash, control_id)
  WHERE output_hash IS NOT NULL;
CREATE INDEX IF NOT EXISTS evidence_by_file_hash ON evidence_index (file_hash, control_id)
  WHERE file_hash IS NOT NULL;
-- Only envelopes with an input that input_hash does not name.
CREATE INDEX IF NOT EXISTS evidence_by_input_hashes ON evidence_index (control_id, input_hashes, input_hash)
  WHERE input_hashes IS NOT '["' || input_hash || '"]' AND input_hashes IS NOT NULL;
CREATE INDEX IF NOT EXISTS evidence_by_job_id ON evidence_index (job_id, control_id, slot_time, evidence_id)
  WHERE job_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS evidence_by_envelope_run_id ON evidence_index (envelope_run_id, control_id, slot_time, evidence_id)
  WHERE envelope_run_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS evidence_by_envelope_time ON evidence_index (envelope_time, control_id, slot_time, evidence_id)
  WHERE envelope_time IS NOT NULL;
CREATE INDEX IF NOT EXISTS evidence_by_prompt_version ON evidence_index (prompt_version, control_id, slot_time, evidence_id)
  WHERE prompt_version IS NOT NULL;
CREATE INDEX IF NOT EXISTS evidence_by_parent_invocation ON evidence_index (parent_invocation, control_id, slot_time, evidence_id)
  WHERE parent_invocation IS NOT NULL;
CREATE INDEX IF NOT EXISTS envelopes_by_name ON evidence_index (dataset_fqn, control_id, slot_time, evidence_id)
  WHERE job_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS envelopes_by_slot ON evidence_index (control_id, slot_time, evidence_id)
  WHERE job_id IS NOT NULL;
CREATE TABLE IF NOT EXISTS index_cursor (control_id TEXT PRIMARY KEY, entries INTEGER NOT NULL);
COMMIT;
