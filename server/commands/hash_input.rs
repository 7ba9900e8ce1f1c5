//! `hash-input`, and the same for `emit --input`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::json;
use tickmark_emitter::{ForDataset, InputHash};
use tickmark_tables::hash::{Hashed, column_names, hash_table};

use crate::{Status, cli::Global};

#[derive(Args)]
pub struct HashInput {
    /// The table: CSV with a header, JSON Lines or Parquet, gzipped or not; - is standard input
    file: PathBuf,
    /// The columns that the rows are sorted by, like trip_id,leg
    #[arg(long, value_name = "COLS")]
    key: String,
    /// The columns to hash besides the key [default: all]
    #[arg(long, value_name = "COLS")]
    columns: Option<String>,
}

fn hash(path: &Path, key: &str, columns: Option<&str>) -> Result<Hashed> {
    let key = column_names(key).context("--key")?;
    let columns = columns.map(column_names).transpose().context("--columns")?.unwrap_or_default();
    let hashed = hash_table(path, &key, &columns).with_context(|| path.display().to_string())?;
    hashed.warnings.iter().for_each(|warning| complain!("warning: {}: {warning}", path.display()));
    Ok(hashed)
}

/// What is sealed of a table.
pub fn input_hash(path: &Path, key: &str, columns: Option<&str>) -> Result<InputHash> {
    let Hashed { hash, recipe, file_hash, .. } = hash(path, key, columns)?;
    Ok(InputHash { hash, recipe: Some(recipe), file_hash: Some(file_hash) })
}

impl HashInput {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let Hashed { hash, recipe, file_hash, rows, repeated_keys, warnings } =
            hash(&self.file, &self.key, self.columns.as_deref())?;
        let report = json!({
            "input_hash": format!("sha256:{hash}"), "recipe": recipe, "file_hash": format!("sha256:{file_hash}"),
            "rows": rows, "repeated_keys": repeated_keys, "warnings": warnings,
        });
        global.report(&report, || say!("sha256:{hash}"))
    }
}

#[derive(Args)]
#[command(next_help_heading = "The data that was read")]
pub struct InputTables {
    /// Hash this table here, as hash-input does, and seal only its hash and recipe; may be repeated
    #[arg(long, value_name = "[DATASET=]FILE", requires = "key")]
    input: Vec<String>,
    /// The columns that an input's rows are sorted by; may be repeated
    #[arg(long, visible_alias = "input-key", value_name = "[DATASET=]COLS", requires = "input")]
    key: Vec<String>,
    /// The columns to hash besides the key [default: all]; may be repeated
    #[arg(long, visible_alias = "input-columns", value_name = "[DATASET=]COLS", requires = "input")]
    columns: Vec<String>,
}

type Named = ForDataset<String>;

fn is_same(a: &Option<String>, b: &Option<String>) -> bool {
    a.as_deref().map(str::to_ascii_lowercase) == b.as_deref().map(str::to_ascii_lowercase)
}

/// Each for a dataset of its own.
fn named(flag: &str, all: impl Iterator<Item = Named>) -> Result<Vec<Named>> {
    let all: Vec<_> = all.collect();
    let is_repeated = (0..all.len()).any(|at| all[..at].iter().any(|it| is_same(&it.dataset, &all[at].dataset)));
    ensure!(!is_repeated, "{flag} is given twice for one dataset; give each dataset once, as DATASET=…");
    Ok(all)
}

fn split(text: &str) -> Named {
    Named::parse(text, |value| Ok(value.into())).unwrap_or(Named { dataset: None, value: text.into() })
}

impl InputTables {
    pub fn reads_standard_input(&self) -> bool {
        self.input.iter().any(|text| split(text).value == "-")
    }

    /// `given` are the hashes that the sender made another way.
    pub fn hashes(&self, given: &[ForDataset<InputHash>]) -> Result<Vec<ForDataset<InputHash>>> {
        // The folders of a partitioned table are named like `day=15`.
        let file = |text: &String| match Path::new(text).exists() {
            true => Named { dataset: None, value: text.clone() },
            false => split(text),
        };
        let inputs = named("--input", self.input.iter().map(file))?;
        let keys = named("--key", self.key.iter().map(|it| split(it)))?;
        let columns = named("--columns", self.columns.iter().map(|it| split(it)))?;
        let is_input = |dataset: &Option<String>| inputs.iter().any(|it| is_same(&it.dataset, dataset));
        if let Some(name) =
            keys.iter().chain(&columns).filter(|it| !is_input(&it.dataset)).find_map(|it| it.dataset.as_ref())
        {
            bail!("--key or --columns names the dataset {name:?}, and no --input does; write --input {name}=FILE");
        }
        ensure!(
            !given.iter().any(|it| is_input(&it.dataset)),
            "--input and --input-hash name one dataset; give only one"
        );
        let hash_one = |Named { dataset, value: file }: &Named| {
            let pick = |all: &[Named]| {
                let own = all.iter().find(|it| is_same(&it.dataset, dataset));
                own.or(all.iter().find(|it| it.dataset.is_none())).map(|it| it.value.clone())
            };
            let key = pick(&keys).with_context(|| format!("{file} has no key; give it one with --key DATASET=COLS"))?;
            let value = input_hash(Path::new(file), &key, pick(&columns).as_deref())?;
            Ok(ForDataset { dataset: dataset.clone(), value })
        };
        inputs.iter().map(hash_one).collect()
    }
}
