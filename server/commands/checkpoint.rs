//! `checkpoint`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tickmark_evidence::{LogName, merkle::Head};

use crate::{Status, cli::Global, home::write_durably};

#[derive(Args)]
pub struct Checkpoint {
    /// Save the authority's RFC 3161 stamp here, and fail if there is none
    #[arg(long, value_name = "FILE.tsr")]
    stamp: Option<PathBuf>,
    /// First sign what a retired key left at the end of this log, such as control/ctl-1; never after a leak
    #[arg(long, value_name = "LOG")]
    adopt_retired: Option<LogName>,
    /// First set the archive's time back to this machine's, after a wrong clock dated it ahead; auditors are told
    #[arg(long)]
    reset_clock: bool,
}

impl Checkpoint {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        if let Some(log) = &self.adopt_retired {
            let absent = || format!("the archive has no log {log}; `tickmark verify` names the log");
            let size = home.emitter().adopt_retired(log)?.with_context(absent)?.head.size;
            complain!("The current key now vouches for all {size} entries of {log}.");
        }
        let emitter = home.emitter();
        if self.reset_clock {
            let from = emitter.reset_clock()?;
            complain!(
                "The archive's time is set back from {from}. What was sealed keeps its date, and every population up to that \
                 day has a caution."
            );
        }
        let (round, archive) = (emitter.seal_witnessed_heads()?, emitter.archive());
        round.log();
        let checkpoint = &round.checkpoint;
        let (catalog, head) = (archive.catalog()?, checkpoint.head);
        let stamp = catalog.stamp_of(head)?;
        let stamped = stamp.as_ref().map(|stamp| archive.check_stamp(&catalog, stamp)).transpose()?;
        let (origin, Head { size, root }) = (&checkpoint.origin, head);
        let report = json!({
            "checkpoint": checkpoint, "origin": origin, "size": size, "root": root, "stamp": stamped,
            "witnesses": super::witness::answers(&round),
        });
        global.report(&report, || {
            say!("{}", checkpoint.to_string().trim_end());
            stamped.iter().for_each(|it| complain!("Stamped at {} by {}.", it.time, it.authority));
        })?;
        match (&self.stamp, stamp) {
            (Some(path), Some(stamp)) => write_durably(path, &archive.get_sealed(&stamp.token)?)?,
            (Some(_), None) => {
                complain!("error: the checkpoint is sealed, but has no stamp to save; see [stamps] in tickmark.toml");
                return Ok(Status::Refused);
            }
            (None, _) => {}
        }
        Ok(if round.is_refused() { super::witness::alarm(&home) } else { Status::Done })
    }
}
