//! `cdc`: checking an export of row changes on its own, and the keys that mask them.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Subcommand;
use serde_json::{Value, json};
use tickmark_evidence::{
    ControlId,
    definition::RowChanges,
    record::CheckResult,
    words::{count, number},
};
use tickmark_tables::{
    changes::{Cell, Finding, Kind, MaskKey, Report, check_file, header_setting},
    hash::column_names,
};

use crate::{Status, cli::Global, terminal};

/// More would push the verdicts off the screen.
const FINDINGS_SHOWN: usize = 25;

#[derive(Subcommand)]
pub enum Cdc {
    /// Check the order, the repeats and the before-images of one export; needs no home
    Check {
        /// An Audit Table, a Change Table or a target table, as CSV, JSON Lines or Parquet; - is standard input
        file: PathBuf,
        /// The key columns, like trip_id,leg; where tables differ, like TRIPS.trip_id,FARES.fare_id
        #[arg(long, value_name = "COLS")]
        key: String,
        /// Check only this table of an Audit Table
        #[arg(long, value_name = "NAME")]
        table: Option<String>,
        /// One of operation, time, user, transaction or seq with its column, or prefix, suffix, table or time_zone
        #[arg(long, value_name = "NAME=VALUE")]
        header: Vec<String>,
    },
    /// Make the key that masks a control's columns; keep it for as long as the control
    NewKey {
        #[arg(long, value_name = "ID")]
        control: ControlId,
        /// The folder of mask keys
        #[arg(long, env = "TICKMARK_MASK_KEYS", value_name = "DIR")]
        mask_keys: PathBuf,
    },
}

pub fn key_path(folder: &Path, control: &ControlId) -> PathBuf {
    folder.join(format!("{}.key", control.lower()))
}

/// Never replaces a key. The file is whole, and readable by its owner alone, from the moment that it has its name.
pub fn create_key(folder: &Path, control: &ControlId) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", tickmark_archive::random()?)?;
    file.as_file().sync_all()?;
    file.persist_noclobber(key_path(folder, control)).map_err(|it| it.error)?;
    Ok(fs::File::open(folder)?.sync_all()?)
}

pub fn read_key(path: &Path) -> Result<MaskKey> {
    let secret = fs::read_to_string(path).with_context(|| format!("cannot read the mask key {}", path.display()))?;
    let secret = secret.trim().parse().map_err(|_| anyhow!("{} is not a mask key; restore it", path.display()))?;
    Ok(MaskKey::new(secret)?)
}

impl Cdc {
    pub fn run(&self, global: &Global) -> Result<Status> {
        match self {
            Self::Check { file, key, table, header } => {
                let setting = |text: &String| header_setting(text).map_err(|why| anyhow!("--header {text:?} {why}"));
                let settings = RowChanges {
                    key: column_names(key).context("--key")?,
                    clear: Vec::new(),
                    headers: header.iter().map(setting).collect::<Result<_>>()?,
                };
                let checked = check_file(file, &settings, table.as_deref());
                let (report, notes) = checked.with_context(|| file.display().to_string())?;
                ensure!(!report.tables.is_empty(), "{}: it holds no change to check", file.display());
                notes.iter().for_each(|note| complain!("warning: {note}"));
                show(global, &report, &notes)
            }
            Self::NewKey { control, mask_keys } => {
                let path = key_path(mask_keys, control);
                ensure!(!path.exists(), "{} exists already, and a mask key is never rotated", path.display());
                create_key(mask_keys, control).with_context(|| format!("cannot write {}", path.display()))?;
                global.report(&json!({ "path": path, "id": read_key(&path)?.id() }), || {
                    say!("Wrote {}. Back it up: no batch of {control} is taken under another key.", path.display());
                })
            }
        }
    }
}

fn key_text(finding: &Finding) -> String {
    let parts = finding.key.iter().map(|cell| if let Cell::Clear(text) = cell { text.as_str() } else { "" });
    parts.collect::<Vec<_>>().join(",")
}

fn described(it: &Finding) -> Value {
    json!({
        "change_seq": it.seq, "table": it.table, "key": key_text(it), "key_values": it.key, "kind": it.kind,
        "column": it.column, "last_recorded": it.last_recorded, "before_image": it.before_image,
    })
}

fn words(it: &Finding) -> String {
    let value = |cell: &Cell| if let Cell::Clear(text) = cell { format!("{text:?}") } else { "NULL".into() };
    match it.kind {
        Kind::Changed => {
            let (column, last) = (it.column.as_deref().unwrap_or_default(), value(&it.last_recorded));
            format!("{column} was last recorded as {last}, and the before-image has {}", value(&it.before_image))
        }
        Kind::Appeared => "the row was removed, and no change put it back".into(),
        Kind::Vanished => "the key was in use, and no change freed it".into(),
        Kind::RepeatDiffers => "it is repeated with other content".into(),
        Kind::OutOfOrder | Kind::Late => "it stands before an earlier change".into(),
    }
}

fn show(global: &Global, report: &Report, notes: &[String]) -> Result<Status> {
    let verdicts = report.verdicts();
    let has = |result| verdicts.iter().any(|it| it.result == result);
    let status = Status::of(has(CheckResult::Fail), has(CheckResult::Exception));
    let result =
        [CheckResult::Fail, CheckResult::Exception].into_iter().find(|it| has(*it)).unwrap_or(CheckResult::Pass);
    let total = |of: fn(&tickmark_tables::changes::Tally) -> u64| report.tables.values().map(of).sum::<u64>();
    let (changes, breaks) = (total(|it| it.changes), total(|it| it.breaks));
    let listed =
        |is_break| Vec::from_iter(report.findings().filter(|it| it.kind.is_break() == is_break).map(described));
    let document = json!({
        "result": result, "changes": changes, "breaks": listed(true), "other_findings": listed(false),
        "unlisted": report.unlisted, "checks": verdicts, "tables": report.tables, "warnings": notes,
    });
    global.report(&document, || {
        let rows = verdicts.iter().map(|it| {
            let result = match (it.result, &it.doubt) {
                (CheckResult::Exception, Some(why)) => format!("could not be checked ({why})"),
                (CheckResult::Fail, _) => format!("fail ({})", number(it.found)),
                (result, _) => result.to_string(),
            };
            [it.table.clone(), it.name.into(), result]
        });
        terminal::table(["TABLE", "CHECK", "RESULT"], rows);
        let all = report.findings().count() as u64 + report.unlisted;
        if all > 0 {
            say!("");
            let rows = report.findings().take(FINDINGS_SHOWN);
            let rows = rows.map(|it| [it.seq.clone(), it.table.clone(), key_text(it), words(it)]);
            terminal::table(["CHANGE_SEQ", "TABLE", "KEY", "FOUND"], rows);
        }
        if all > FINDINGS_SHOWN as u64 {
            say!("… and {} more; --json lists the first 10,000.", number(all - FINDINGS_SHOWN as u64));
        }
        let verdict = match status {
            _ if breaks > 0 => format!("{}: data was changed outside the trail", count(breaks, "break")),
            Status::Findings => "the trail is not in order".into(),
            Status::Refused => "the trail could not be checked in full".into(),
            Status::Done => "no break".into(),
        };
        let (compared, unseen) = (count(total(|it| it.compared), "before-image"), total(|it| it.first_seen));
        let unseen = if unseen > 0 { format!(", {} with no earlier state", number(unseen)) } else { String::new() };
        say!("\n{}, {compared} compared{unseen}; {verdict}.", count(changes, "change"));
    })?;
    Ok(status)
}
