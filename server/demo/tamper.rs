//! What someone with the disk, but without the keys, might do to two failures.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tickmark_emitter::SealedRun;
use tickmark_evidence::{LogName, period::Period, record::CheckResult};

use super::{
    company::{EARNINGS, PARITY, Source},
    history::History,
};

#[derive(Serialize)]
pub struct Tampered {
    pub what: String,
    /// The portal's page on which it shows.
    pub path: String,
}

pub fn tamper(history: &History, quarter: Period) -> Result<Vec<Tampered>> {
    Ok(vec![alter_record(history)?, hide_run(history, quarter)?])
}

fn first_failure<'a>(history: &'a History, source: &Source) -> Result<&'a SealedRun> {
    let failure = history.runs.iter().find(|(run, _)| run.source == source && run.has_failed());
    Ok(&failure.context("the demo has no failure to tamper with")?.1)
}

fn alter_record(history: &History) -> Result<Tampered> {
    let (home, run) = (&history.home, first_failure(history, &EARNINGS)?);
    let rows = home.index.get(&run.evidence_ids.iter().map(String::as_str).collect::<Vec<_>>())?;
    let row = rows.into_iter().flatten().find(|row| row.result == CheckResult::Fail.as_str());
    let row = row.context("the failed record is not in the index")?;
    let file = home.folder.join("archive").join(&row.s3_key);
    let sealed = fs::read_to_string(&file)?;
    let altered = sealed.replacen(r#""result":"fail""#, r#""result":"pass""#, 1);
    ensure!(altered != sealed, "{} holds no failure", file.display());
    fs::write(file, altered)?;
    Ok(Tampered {
        what: format!("A record of {} from {} was changed on disk from fail to pass.", run.control_id, day(run)),
        path: format!("/records/{}", row.evidence_id),
    })
}

/// This control's log is shorter than a tile, which would keep a copy of the entry.
fn hide_run(history: &History, quarter: Period) -> Result<Tampered> {
    let (home, run) = (&history.home, first_failure(history, &PARITY)?);
    let key = LogName::Control(run.control_id.clone()).entry_key(run.entry.context("the failed run is not sealed")?);
    fs::remove_file(home.folder.join("archive").join(key))?;
    // `Index` has no way to delete a row, and should have none.
    let index = rusqlite::Connection::open(home.folder.join("index.db"))?;
    for id in &run.evidence_ids {
        index.execute("DELETE FROM evidence_index WHERE evidence_id = ?1", [id])?;
    }
    Ok(Tampered {
        what: format!("The failed run of {} on {} was deleted from its log and the index.", run.control_id, day(run)),
        path: format!("/controls/{}/population?period={quarter}", run.control_id),
    })
}

fn day(run: &SealedRun) -> String {
    run.time.timestamp().strftime("%-d %B %Y").to_string()
}
