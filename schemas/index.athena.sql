-- The records in the bucket, for analysis in Athena. This reads each key's newest version and checks nothing.
-- A query names its CDE and control in lower case, and reads less if it names the year:
--   SELECT evidence_id, result FROM evidence_records WHERE cde = 'cde-1' AND control = 'ctl-1' AND year = '2026'
-- Nested members are JSON text, for json_extract.
CREATE EXTERNAL TABLE IF NOT EXISTS evidence_records (
  `evidence_id`     string,
  `control_id`      string,
  `cde_id`          string,
  `timestamp_utc`   string,
  `result`          string,
  `engine`          string,
  `input_state`     string,
  `rule`            string,
  `observed_values` string,
  `exception`       string,
  `signature`       string
)
PARTITIONED BY (`cde` string, `control` string, `year` string, `month` string)
ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'
LOCATION 's3://example-evidence/'
TBLPROPERTIES (
  'projection.enabled' = 'true',
  'projection.cde.type' = 'injected',
  'projection.control.type' = 'injected',
  'projection.year.type' = 'date',
  'projection.year.format' = 'yyyy',
  'projection.year.range' = '2015,NOW',
  'projection.year.interval' = '1',
  'projection.year.interval.unit' = 'YEARS',
  'projection.month.type' = 'integer',
  'projection.month.range' = '1,12',
  'projection.month.digits' = '2',
  'storage.location.template' = 's3://example-evidence/${cde}/${control}/year=${year}/month=${month}/'
);
