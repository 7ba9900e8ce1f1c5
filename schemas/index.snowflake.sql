-- Tickmark's index: one row for each record, for discovery only. Times are UTC.
CREATE SCHEMA IF NOT EXISTS EVIDENCE.AUDIT;

-- Snowflake does not enforce the key, so a row may be repeated.
CREATE TABLE IF NOT EXISTS EVIDENCE.AUDIT.evidence_index (
  evidence_id       VARCHAR PRIMARY KEY,
  control_id        VARCHAR,
  cde_id            VARCHAR,
  timestamp_utc     TIMESTAMP_NTZ,
  s3_key            VARCHAR,
  evidence_sha256   VARCHAR,
  retention_expires TIMESTAMP_NTZ,
  signed_by         VARCHAR,
  result            VARCHAR,
  slot_time         TIMESTAMP_NTZ,
  entry_index       NUMBER(19, 0),
  engine            VARCHAR,
  source            VARCHAR,
  run_id            VARCHAR,
  dataset_fqn       VARCHAR,
  column_name       VARCHAR,
  rule_id           VARCHAR,
  check_name        VARCHAR,
  severity          VARCHAR,
  input_hash        VARCHAR,
  input_hashes      VARCHAR,
  output_hash       VARCHAR,
  file_hash         VARCHAR,
  job_id            VARCHAR,
  envelope_run_id   VARCHAR,
  envelope_time     VARCHAR,
  prompt_version    VARCHAR,
  parent_invocation VARCHAR
);

-- Snowflake has no indexes. On Enterprise Edition this takes their place in searches by hash or envelope, at a cost:
--   ALTER TABLE EVIDENCE.AUDIT.evidence_index ADD SEARCH OPTIMIZATION ON SUBSTRING(input_hashes),
--     EQUALITY(input_hash, output_hash, file_hash, job_id, envelope_run_id, prompt_version, parent_invocation)

-- How many of a control's entries have been indexed: the highest of its marks.
CREATE TABLE IF NOT EXISTS EVIDENCE.AUDIT.index_cursor (
  control_id VARCHAR NOT NULL,
  entries    NUMBER(19, 0) NOT NULL
);

-- Exact repeats are folded. Two rows that differ under one id both show, and `tickmark verify` reports them.
CREATE OR REPLACE VIEW EVIDENCE.AUDIT.evidence_index_audit_view COPY GRANTS AS
SELECT DISTINCT
  evidence_id,
  control_id,
  cde_id,
  timestamp_utc,
  s3_key,
  evidence_sha256,
  retention_expires,
  signed_by,
  result,
  slot_time,
  entry_index,
  engine,
  source,
  run_id,
  dataset_fqn,
  column_name,
  rule_id,
  check_name,
  severity,
  input_hash,
  input_hashes,
  output_hash,
  file_hash,
  job_id,
  envelope_run_id,
  envelope_time,
  prompt_version,
  parent_invocation
FROM EVIDENCE.AUDIT.evidence_index;

-- The emitter's only ways to write. They run with their owner's rights, and only insert.
CREATE OR REPLACE PROCEDURE EVIDENCE.AUDIT.add_evidence(batch VARCHAR)
RETURNS INTEGER LANGUAGE SQL EXECUTE AS OWNER AS $$
BEGIN
  INSERT INTO evidence_index (
    evidence_id,
    control_id,
    cde_id,
    timestamp_utc,
    s3_key,
    evidence_sha256,
    retention_expires,
    signed_by,
    result,
    slot_time,
    entry_index,
    engine,
    source,
    run_id,
    dataset_fqn,
    column_name,
    rule_id,
    check_name,
    severity,
    input_hash,
    input_hashes,
    output_hash,
    file_hash,
    job_id,
    envelope_run_id,
    envelope_time,
    prompt_version,
    parent_invocation)
  SELECT
    item.value:evidence_id::VARCHAR,
    item.value:control_id::VARCHAR,
    item.value:cde_id::VARCHAR,
    item.value:timestamp_utc::VARCHAR::TIMESTAMP_NTZ,
    item.value:s3_key::VARCHAR,
    item.value:evidence_sha256::VARCHAR,
    item.value:retention_expires::VARCHAR::TIMESTAMP_NTZ,
    item.value:signed_by::VARCHAR,
    item.value:result::VARCHAR,
    item.value:slot_time::VARCHAR::TIMESTAMP_NTZ,
    item.value:entry_index::VARCHAR::NUMBER(19, 0),
    item.value:engine::VARCHAR,
    item.value:source::VARCHAR,
    item.value:run_id::VARCHAR,
    item.value:dataset_fqn::VARCHAR,
    item.value:column_name::VARCHAR,
    item.value:rule_id::VARCHAR,
    item.value:check_name::VARCHAR,
    item.value:severity::VARCHAR,
    item.value:input_hash::VARCHAR,
    item.value:input_hashes::VARCHAR,
    item.value:output_hash::VARCHAR,
    item.value:file_hash::VARCHAR,
    item.value:job_id::VARCHAR,
    item.value:envelope_run_id::VARCHAR,
    item.value:envelope_time::VARCHAR,
    item.value:prompt_version::VARCHAR,
    item.value:parent_invocation::VARCHAR
  FROM (SELECT PARSE_JSON(:batch) AS items) given, LATERAL FLATTEN(input => given.items) item
  WHERE NOT EXISTS (SELECT 1 FROM evidence_index known WHERE known.evidence_id = item.value:evidence_id::VARCHAR);
  RETURN SQLROWCOUNT;
END;
$$;

CREATE OR REPLACE PROCEDURE EVIDENCE.AUDIT.advance_cursor(for_control VARCHAR, first_entry VARCHAR, next_entry VARCHAR)
RETURNS INTEGER LANGUAGE SQL EXECUTE AS OWNER AS $$
BEGIN
  INSERT INTO index_cursor (control_id, entries)
  SELECT asked.control_id, asked.upto
  FROM (SELECT CAST(:for_control AS VARCHAR) AS control_id,
               CAST(:first_entry AS NUMBER(19, 0)) AS since,
               CAST(:next_entry AS NUMBER(19, 0)) AS upto) asked
  LEFT JOIN index_cursor seen ON seen.control_id = asked.control_id
  GROUP BY asked.control_id, asked.since, asked.upto
  HAVING COALESCE(MAX(seen.entries), 0) BETWEEN asked.since AND asked.upto - 1;
  RETURN SQLROWCOUNT;
END;
$$;

-- Auditors who query Snowflake themselves. They see every control, whatever their engagement.
CREATE ROLE IF NOT EXISTS AUDIT_AUDITOR_ROLE;
GRANT USAGE ON WAREHOUSE TICKMARK TO ROLE AUDIT_AUDITOR_ROLE;
GRANT USAGE ON DATABASE EVIDENCE TO ROLE AUDIT_AUDITOR_ROLE;
GRANT USAGE ON SCHEMA EVIDENCE.AUDIT TO ROLE AUDIT_AUDITOR_ROLE;
GRANT SELECT ON VIEW EVIDENCE.AUDIT.evidence_index_audit_view TO ROLE AUDIT_AUDITOR_ROLE;
GRANT SELECT ON TABLE EVIDENCE.AUDIT.evidence_index TO ROLE AUDIT_AUDITOR_ROLE;

-- The portal, and `tickmark verify`.
CREATE ROLE IF NOT EXISTS TICKMARK_PORTAL_ROLE;
GRANT USAGE ON WAREHOUSE TICKMARK TO ROLE TICKMARK_PORTAL_ROLE;
GRANT USAGE ON DATABASE EVIDENCE TO ROLE TICKMARK_PORTAL_ROLE;
GRANT USAGE ON SCHEMA EVIDENCE.AUDIT TO ROLE TICKMARK_PORTAL_ROLE;
GRANT SELECT ON TABLE EVIDENCE.AUDIT.evidence_index TO ROLE TICKMARK_PORTAL_ROLE;
GRANT SELECT ON TABLE EVIDENCE.AUDIT.index_cursor TO ROLE TICKMARK_PORTAL_ROLE;

-- The emitter. It has no privilege on evidence_index itself.
-- Where the account turns AUTOCOMMIT off, also: ALTER USER its_user SET AUTOCOMMIT = TRUE;
CREATE ROLE IF NOT EXISTS TICKMARK_EMITTER_ROLE;
GRANT USAGE ON WAREHOUSE TICKMARK TO ROLE TICKMARK_EMITTER_ROLE;
GRANT USAGE ON DATABASE EVIDENCE TO ROLE TICKMARK_EMITTER_ROLE;
GRANT USAGE ON SCHEMA EVIDENCE.AUDIT TO ROLE TICKMARK_EMITTER_ROLE;
GRANT SELECT ON TABLE EVIDENCE.AUDIT.index_cursor TO ROLE TICKMARK_EMITTER_ROLE;
GRANT USAGE ON PROCEDURE EVIDENCE.AUDIT.add_evidence(VARCHAR) TO ROLE TICKMARK_EMITTER_ROLE;
GRANT USAGE ON PROCEDURE EVIDENCE.AUDIT.advance_cursor(VARCHAR, VARCHAR, VARCHAR) TO ROLE TICKMARK_EMITTER_ROLE;
-- With `procedures = false`, in place of the last two:
--   GRANT SELECT, INSERT ON TABLE EVIDENCE.AUDIT.evidence_index TO ROLE TICKMARK_EMITTER_ROLE;
--   GRANT INSERT ON TABLE EVIDENCE.AUDIT.index_cursor TO ROLE TICKMARK_EMITTER_ROLE;

-- `tickmark reindex`. For an administrator, and never for a running service.
CREATE ROLE IF NOT EXISTS TICKMARK_REINDEX_ROLE;
GRANT ROLE TICKMARK_EMITTER_ROLE TO ROLE TICKMARK_REINDEX_ROLE;
GRANT ROLE TICKMARK_PORTAL_ROLE TO ROLE TICKMARK_REINDEX_ROLE;
GRANT TRUNCATE ON TABLE EVIDENCE.AUDIT.evidence_index TO ROLE TICKMARK_REINDEX_ROLE;
GRANT TRUNCATE ON TABLE EVIDENCE.AUDIT.index_cursor TO ROLE TICKMARK_REINDEX_ROLE;

-- The records in the bucket, for analysis. This reads each key's newest version and checks nothing: it is no proof.
-- It needs a storage integration named TICKMARK_EVIDENCE that may read the bucket.
CREATE STAGE IF NOT EXISTS EVIDENCE.AUDIT.evidence_stage
  URL = 's3://example-evidence/'
  STORAGE_INTEGRATION = TICKMARK_EVIDENCE;

-- ALTER EXTERNAL TABLE EVIDENCE.AUDIT.evidence_records REFRESH takes in new records.
CREATE EXTERNAL TABLE IF NOT EXISTS EVIDENCE.AUDIT.evidence_records (
  cde_id          VARCHAR AS (UPPER(SPLIT_PART(METADATA$FILENAME, '/', -6))),
  control_id      VARCHAR AS (UPPER(SPLIT_PART(METADATA$FILENAME, '/', -5))),
  s3_key          VARCHAR AS (METADATA$FILENAME),
  evidence_id     VARCHAR AS (VALUE:evidence_id::VARCHAR),
  timestamp_utc   TIMESTAMP_NTZ AS (VALUE:timestamp_utc::TIMESTAMP_NTZ),
  result          VARCHAR AS (VALUE:result::VARCHAR),
  engine          VARIANT AS (VALUE:engine),
  input_state     VARIANT AS (VALUE:input_state),
  rule            VARIANT AS (VALUE:rule),
  observed_values VARIANT AS (VALUE:observed_values)
)
PARTITION BY (cde_id, control_id)
LOCATION = @EVIDENCE.AUDIT.evidence_stage
PATTERN = '.*/year=[0-9]+/month=[0-9]+/day=[0-9]+/ev_.*'
FILE_FORMAT = (TYPE = JSON)
AUTO_REFRESH = FALSE;

GRANT SELECT ON EXTERNAL TABLE EVIDENCE.AUDIT.evidence_records TO ROLE AUDIT_AUDITOR_ROLE;
