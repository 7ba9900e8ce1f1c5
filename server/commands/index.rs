//! `index ddl`.

use anyhow::{Result, ensure};
use clap::{Subcommand, ValueEnum};
use serde_json::json;
use tickmark_archive::index::snowflake::{Ddl, Identifier};

use crate::{Status, cli::Global, home::CONFIG};

#[derive(Subcommand)]
pub enum IndexCommand {
    /// Print the SQL for an administrator to run; needs no home
    Ddl {
        /// What to print
        #[arg(default_values = ["tables", "roles"])]
        parts: Vec<Part>,
        /// [default: as in tickmark.toml, or EVIDENCE]
        #[arg(long)]
        database: Option<Identifier>,
        /// [default: as in tickmark.toml, or AUDIT]
        #[arg(long)]
        schema: Option<Identifier>,
        /// [default: as in tickmark.toml, or TICKMARK]
        #[arg(long)]
        warehouse: Option<Identifier>,
        /// The archive, for `external` and `athena`
        #[arg(long, value_name = "s3://BUCKET", required_if_eq_any = [("parts", "external"), ("parts", "athena")])]
        bucket: Option<String>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// The index, its cursor and the auditors' view
    Tables,
    /// The stored procedures, the roles and their grants
    Roles,
    /// Snowflake's external table over the bucket
    External,
    /// The same for Athena
    Athena,
}

impl IndexCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let Self::Ddl { parts, database, schema, warehouse, bucket } = self;
        let has_home = global.folder().join(CONFIG).exists();
        let set = if has_home { global.open()?.config.snowflake } else { None };
        let bucket = bucket.as_deref().unwrap_or("s3://BUCKET").trim_end_matches('/');
        let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-._/".contains(c));
        ensure!(bucket.strip_prefix("s3://").is_some_and(is_plain), "write --bucket like s3://example-evidence");
        let set = set.as_ref();
        let choose = |given: &Option<Identifier>, set: Option<&Identifier>, usual: &str| {
            given.as_ref().or(set).cloned().map_or_else(|| usual.parse(), Ok)
        };
        let ddl = Ddl {
            database: choose(database, set.map(|it| &it.database), "EVIDENCE")?,
            schema: choose(schema, set.map(|it| &it.schema), "AUDIT")?,
            warehouse: choose(warehouse, set.and_then(|it| it.warehouse.as_ref()), "TICKMARK")?,
            bucket: bucket.into(),
        };
        let write = |part: &Part| match part {
            Part::Tables => ddl.tables(),
            Part::Roles => ddl.roles(),
            Part::External => ddl.external(),
            Part::Athena => ddl.athena(),
        };
        let sql = parts.iter().map(write).collect::<Vec<_>>().join("\n");
        global.report(&json!({ "sql": sql }), || say!("{}", sql.trim_end()))
    }
}
