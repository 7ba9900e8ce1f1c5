//! `access import`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jiff::{civil::Date, tz::TimeZone};
use rayon::prelude::*;
use serde_json::json;
use tickmark_archive::locked;
use tickmark_emitter::AccessImport;
use tickmark_evidence::{
    Time,
    direct::{LogKind, Statement, joined},
    time::{DAY, Window},
    words::count,
};
use tickmark_tables::access::{self, AccessLog, Watch};

use super::summary::Summary;
use crate::{
    Status,
    cli::Global,
    commands::emit::files::{Input, inputs, is_large},
    terminal,
};

/// Only a log's text is held. Large ones are read one at a time.
const LARGE_LOG_TIMES: u64 = 16;
/// Enough names to find one's own among.
const MAX_LISTED: usize = 20;

#[derive(Args)]
#[command(after_help = "Each of --bucket, --index, --portal and --emitter can be repeated, and replaces that list of \
    the [access] block in tickmark.toml.")]
pub struct Import {
    /// Log files, gzipped or not, or folders of them
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// The archive's bucket, or its replica
    #[arg(long, value_name = "NAME")]
    bucket: Vec<String>,
    /// The index's table, or a view of it, such as audit.evidence_index
    #[arg(long, value_name = "NAME")]
    index: Vec<String>,
    /// The portal's own role or user: an ARN, or a Snowflake user's name
    #[arg(long, value_name = "PRINCIPAL")]
    portal: Vec<String>,
    /// The emitter's own role or user
    #[arg(long, value_name = "PRINCIPAL")]
    emitter: Vec<String>,
    /// State that the files are all that was logged from this UTC day on
    #[arg(long, value_name = "DAY", requires = "to")]
    from: Option<Date>,
    /// The last day of that statement
    #[arg(long, value_name = "DAY", requires = "from")]
    to: Option<Date>,
    /// Who makes that statement
    #[arg(long, value_name = "EMAIL", default_value = "command line", requires = "from")]
    by: String,
    /// The zone of a Snowflake export whose times name none, such as UTC or America/Los_Angeles
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// Show what would be sealed, and seal nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let (emitter, watch) = (home.emitter(), self.watch(&home.config.access)?);
        let stated = self.statement(emitter.now())?;
        let inputs = inputs(&self.paths)?;
        let paths: Vec<_> = inputs.iter().filter_map(Input::file).collect();
        let progress = terminal::progress(Some(paths.len() as u64), "files");
        let alone = Mutex::new(());
        let read = |path: &&Path| {
            let _turn = is_large(path, LARGE_LOG_TIMES).then(|| locked(&alone));
            access::read(path, &watch)
        };
        let read: Vec<_> = paths.par_iter().map(read).inspect(|_| progress.inc(1)).collect();
        progress.finish_and_clear();

        let (mut kinds, mut errors, mut digests) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), 0);
        for (path, log) in paths.iter().zip(read) {
            match log {
                Ok(Some(log)) => kinds.entry(log.kind).or_default().push(log),
                Ok(None) => digests += 1,
                Err(why) => {
                    complain!("error: {}: {why}", path.display());
                    errors.push(json!({ "file": path.to_string_lossy(), "error": why.0 }));
                }
            }
        }
        ensure!(
            !kinds.is_empty() || !errors.is_empty(),
            "there is no log file there ({} passed over); give the files that hold the events",
            count(digests, "CloudTrail digest file")
        );
        kinds.iter().try_for_each(|(kind, logs)| require_names(*kind, logs, &watch))?;

        let mut imports = Vec::new();
        for (kind, logs) in kinds {
            let import = gather(kind, logs, &watch, stated.clone(), errors.len() as u64);
            let added = if self.dry_run { emitter.plan_access(&import) } else { emitter.import_access(&import) }?;
            imports.push(Summary::new(&import, &added));
        }
        // Reports read what the heads pin. A retry pins too, in case the first try ended just before this.
        if !self.dry_run && !emitter.archive().is_direct_pinned()? {
            emitter.seal_witnessed_heads()?.log();
        }
        let report = json!({ "dry_run": self.dry_run, "imports": imports, "digest_files": digests, "errors": errors });
        global.report(&report, || {
            imports.iter().for_each(|it| it.print(self.dry_run));
            if digests > 0 {
                say!("Passed over {}.", count(digests, "CloudTrail digest file"));
            }
            if !errors.is_empty() {
                say!("Nothing was sealed of {}; mend and import again.", count(errors.len() as u64, "bad file"));
            }
        })?;
        Ok(if errors.is_empty() { Status::Done } else { Status::Refused })
    }

    fn watch(&self, set: &Watch) -> Result<Watch> {
        let chosen =
            |flags: &Vec<String>, set: &Vec<String>| if flags.is_empty() { set.clone() } else { flags.clone() };
        let zone = |name: &String| {
            TimeZone::get(name).ok().with_context(|| format!("{name:?} is not a time zone; write it like Europe/Paris"))
        };
        let watch = Watch {
            buckets: chosen(&self.bucket, &set.buckets),
            index: chosen(&self.index, &set.index),
            portal: chosen(&self.portal, &set.portal),
            emitter: chosen(&self.emitter, &set.emitter),
            zone: self.time_zone.as_ref().map(zone).transpose()?,
        };
        Ok(watch.checked()?)
    }

    fn statement(&self, now: Time) -> Result<Option<Statement>> {
        let Some((from, to)) = self.from.zip(self.to) else { return Ok(None) };
        let start = |day: Date| TimeZone::UTC.to_timestamp(day.into()).map(Time::from);
        let span = Window { start: start(from)?, end: start(to)?.plus(DAY) };
        ensure!(from <= to, "--from {from} is after --to {to}; give the earlier day first");
        ensure!(span.end <= now, "{to} has not ended in UTC, so no export holds all of it; give an earlier --to");
        ensure!(!self.by.trim().is_empty(), "--by is empty; give the e-mail address of whoever states the range");
        Ok(Some(Statement { span, by: self.by.trim().into() }))
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: BTreeSet<_> = names.map(String::as_str).collect();
    let more = if names.len() > MAX_LISTED { ", …" } else { "" };
    if names.is_empty() { "none".into() } else { Vec::from_iter(names.into_iter().take(MAX_LISTED)).join(", ") + more }
}

/// A guess would seal other systems' access for good, or show Tickmark's own as direct.
fn require_names(kind: LogKind, logs: &[AccessLog], watch: &Watch) -> Result<()> {
    let (is_unnamed, block) = (watch.watched(kind).targets.is_empty(), "under [access] in tickmark.toml");
    if is_unnamed && kind == LogKind::SnowflakeQueryHistory {
        bail!("nothing was sealed; name the index's table and each of its views with --index, or as `index` {block}");
    }
    ensure!(
        !is_unnamed,
        "nothing was sealed; name the archive's bucket with --bucket and Tickmark's own roles with --portal and \
         --emitter, or as `buckets`, `portal` and `emitter` {block}. Buckets in these files: {}",
        listed(logs.iter().flat_map(|it| &it.buckets))
    );
    ensure!(
        !watch.portal.is_empty() || !watch.emitter.is_empty(),
        "nothing was sealed; name Tickmark's own roles or users with --portal and --emitter, or as `portal` and \
         `emitter` {block}. Principals in these files: {}",
        listed(logs.iter().flat_map(|it| &it.events).map(|(it, _)| &it.who))
    );
    Ok(())
}

/// Joins files of one kind, and decides what they cover. `bad` counts the files that could not be read.
pub fn gather(kind: LogKind, logs: Vec<AccessLog>, watch: &Watch, stated: Option<Statement>, bad: u64) -> AccessImport {
    let (watched, mut caveats) = (watch.watched(kind), Vec::new());
    let logs_reads = kind != LogKind::Cloudtrail || logs.iter().any(|it| it.has_data_read);
    let witnesses: Vec<_> = logs.iter().filter(|it| it.is_witness && logs_reads).collect();
    let idle = logs.iter().filter(|it| !it.is_witness).count() as u64;
    let files = count(idle, "file");
    match kind {
        LogKind::Cloudtrail if idle > 0 => caveats.push(format!(
            "{files} without any S3 data event: such files prove nothing about reads, and cover no time."
        )),
        LogKind::S3AccessLog if idle > 0 => {
            caveats.push(format!("{files} of other buckets: such files cover no time."))
        }
        _ => {}
    }
    if !logs_reads && idle < logs.len() as u64 {
        caveats.push("The S3 data events are all writes, so they prove nothing about reads, and cover no time.".into());
    }
    if kind != LogKind::SnowflakeQueryHistory {
        let unseen = watched.targets.iter().filter(|name| !witnesses.iter().any(|it| it.buckets.contains(*name)));
        let unseen = unseen.filter(|_| !witnesses.is_empty());
        caveats.extend(unseen.map(|name| format!("No file that covers any time names {name}; it may not be logged.")));
    }
    let unreadable: u64 = logs.iter().map(|it| it.unreadable_queries).sum();
    if unreadable > 0 {
        caveats.push(format!("Queries whose text is cut or hidden, and may name the index: {unreadable}."));
    }
    if bad > 0 {
        caveats.push(format!("{} given with these could not be read, so events may be missing.", count(bad, "file")));
    }
    let may_state = bad == 0 && !witnesses.is_empty();
    if stated.is_some() && !may_state {
        caveats.push("The range that the operator gave is therefore not taken as covered.".into());
    }
    let (stated, covers) = (stated.filter(|_| may_state), joined(witnesses.iter().flat_map(|it| it.spans())));
    let all = joined(logs.iter().flat_map(AccessLog::spans).chain(stated.as_ref().map(|it| it.span)));
    let span = all.first().zip(all.last()).map(|(first, last)| Window { start: first.start, end: last.end });

    let (files, events): (Vec<_>, Vec<_>) = logs.into_iter().map(|it| ((it.file.sha256, it.file), it.events)).unzip();
    let mut events: Vec<_> = events.into_iter().flatten().collect();
    // A request across accounts is logged in both, and only the caller's log names the caller. The first one counts.
    events.sort_by_key(|(it, _)| !it.who.starts_with("arn:"));
    let files = BTreeMap::from_iter(files).into_values().collect();
    let span = span.unwrap_or(Window { start: Time::MIN, end: Time::MIN });
    AccessImport { kind, watched, files, covers, stated, caveats, events, span }
}
