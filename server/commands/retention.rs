//! `retention`: what is kept for how long, the real locks, their extension, and legal holds.

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use jiff::{civil::Date, tz::TimeZone};
use serde_json::json;
use tickmark_archive::{
    Clock,
    retention::{Changed, Extent, Flaw, LockReport},
    store::S3,
};
use tickmark_emitter::Registry;
use tickmark_evidence::{
    ControlId, Time,
    health::BuiltIn,
    period::Period,
    retention::Hold,
    time::DAY,
    words::{count, number},
};

use crate::{Status, cli::Global, health, home::Home, terminal};

/// S3 takes no longer lock.
const MOST_YEARS: u8 = 100;

#[derive(Subcommand)]
pub enum Retention {
    /// Show how long each control's new runs are kept, and the legal holds
    Show,
    /// Read the real locks, and list those that are short, absent or weaker
    Check {
        /// Read only this many, chosen at random [default: all]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        sample: Option<u32>,
        /// Seal the outcome as a run of a built-in control, for the health page
        #[arg(long)]
        seal: bool,
    },
    /// Bring every lock up to its date and the logs past all of them, or keep runs longer
    Extend {
        #[command(flatten)]
        chosen: Chosen,
        /// Keep the runs through this day (UTC), like 2040-12-31
        #[arg(long, value_name = "DAY")]
        until: Option<Date>,
        /// Confirm --until, which cannot be undone
        #[arg(long)]
        yes: bool,
    },
    /// Put runs and their logs under a legal hold; repeat it to take in newer runs
    Hold {
        #[command(flatten)]
        matter: Matter,
        #[command(flatten)]
        chosen: Chosen,
    },
    /// Lift a legal hold from all that no other hold covers
    Release(Matter),
}

#[derive(Args)]
pub struct Chosen {
    /// Only this control's runs; may be repeated [default: all]
    #[arg(long, value_name = "ID")]
    control: Vec<ControlId>,
    /// Only this period's runs
    #[arg(long)]
    period: Option<Period>,
}

#[derive(Args)]
pub struct Matter {
    /// The hold's name, such as a matter's number
    name: String,
    /// Who orders it
    #[arg(long, value_name = "E-MAIL")]
    by: String,
    /// Why; it is sealed in the catalog, and auditors are not shown it
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

impl Matter {
    fn checked(&self) -> Result<[&str; 3]> {
        let parts = [&self.name, &self.by, &self.reason].map(|it| it.trim());
        ensure!(!parts.contains(&""), "the name, --by and --reason must not be empty");
        Ok(parts)
    }
}

fn bucket<'a>(home: &'a Home, outcome: &str) -> Result<&'a S3> {
    home.bucket.as_deref().with_context(|| {
        format!("{outcome}: the archive is a folder, which has no locks; only a bucket (`init --archive`) has them")
    })
}

impl Retention {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let emitter = home.emitter();
        let (changed, verb, rest) = match self {
            Self::Show => return show(&home, global),
            Self::Check { sample, seal } => return check(&home, global, sample.map(|n| n as usize), *seal),
            Self::Extend { chosen, until, yes } => {
                let bucket = bucket(&home, "nothing was extended")?;
                let until = until.map(|day| confirmed(day, emitter.now(), *yes)).transpose()?;
                let extent = Extent { controls: chosen.control.clone(), period: chosen.period };
                (emitter.extend_locks(bucket, &extent, until)?, "Extended the locks of", "needed no change")
            }
            Self::Hold { matter, chosen } => {
                let [name, by, reason] = matter.checked()?.map(String::from);
                let controls = std::collections::BTreeSet::from_iter(chosen.control.clone()).into_iter().collect();
                let hold = Hold { name, controls, period: chosen.period, released: false, by, reason };
                (emitter.hold(bucket(&home, "nothing was held")?, &hold)?, "Put a legal hold on", "")
            }
            Self::Release(matter) => {
                let [name, by, reason] = matter.checked()?;
                let changed = emitter.release(bucket(&home, "nothing was released")?, name, by, reason)?;
                (changed, "Lifted the legal hold from", "stay under another hold")
            }
        };
        global.report(&changed, || print_changed(&changed, verb, rest))?;
        Ok(if changed.failed == 0 { Status::Done } else { Status::Refused })
    }
}

/// The end of `day`.
fn confirmed(day: Date, now: Time, yes: bool) -> Result<Time> {
    let until = Time::from(TimeZone::UTC.to_timestamp(day.at(0, 0, 0, 0))?).plus(DAY);
    ensure!(
        now < until && until < now.plus_years(MOST_YEARS),
        "--until {day} is not within the next {MOST_YEARS} years"
    );
    ensure!(
        yes,
        "nothing was changed. This locks those runs through {day}, and every log for longer, and cannot be undone; \
         to go ahead, add --yes"
    );
    Ok(until)
}

fn print_changed(changed: &Changed, verb: &str, rest: &str) {
    let rest = if changed.unchanged > 0 { format!("; {} {rest}", number(changed.unchanged)) } else { String::new() };
    say!("{verb} {}{rest}.", count(changed.changed, "object"));
    if changed.gone > 0 {
        say!("Gone already: {}. `tickmark verify` says whether they had expired.", count(changed.gone, "object"));
    }
    changed.failures.iter().for_each(|why| say!("failed: {why}"));
    match changed.logs_until {
        _ if changed.failed > 0 => {
            say!("Not finished: {}. Mend that, and run this again.", count(changed.failed, "failure"))
        }
        Some(until) => say!("The logs are locked until {until}."),
        None => {}
    }
}

fn check(home: &Home, global: &Global, sample: Option<usize>, seal: bool) -> Result<Status> {
    let (bucket, began) = (bucket(home, "could not be checked")?, Clock::default().now());
    let bar = terminal::progress(None, "locks read");
    let report = home.archive().check_locks(bucket, sample, began, &|read| bar.set_position(read));
    bar.finish_and_clear();
    let report = report?;
    global.report(&report, || print_report(&report))?;
    if seal {
        let control = if sample.is_some() { BuiltIn::SomeLocks } else { BuiltIn::AllLocks };
        health::seal(home, control, health::outcomes::of_locks(&report, began))?;
        complain!("Sealed this outcome as a run of {}.", control.id());
    }
    Ok(Status::of(!report.counts.is_empty(), !report.unchecked.is_empty()))
}

fn print_report(report: &LockReport) {
    report.findings.iter().for_each(|it| say!("{} {}\n  {}", it.kind, it.subject, it.detail));
    report.unchecked.iter().for_each(|why| say!("could not be checked: {why}"));
    if report.expired_runs > 0 {
        say!("note: past their sealed date, and in need of no lock: {}", count(report.expired_runs, "run"));
    }
    if report.held_objects > 0 {
        say!("note: read the legal hold's flag of {}", count(report.held_objects, "object"));
    }
    let objects = count(report.objects, "object");
    let extent = if report.sample.is_some() { format!("a sample of {objects}") } else { objects };
    let kinds: Vec<_> = report.counts.iter().map(|(kind, n)| format!("{} {kind}", number(*n))).collect();
    match report.counts.values().sum() {
        0 if report.unchecked.is_empty() => say!("Locked as sealed, in {} mode at least: {extent}.", report.mode),
        0 => say!("No findings in {extent}, but not everything could be checked."),
        all => {
            let listed = if all > report.findings.len() as u64 { " Only the first are listed." } else { "" };
            say!("{} in {extent}: {}.{listed}", count(all, "finding"), kinds.join(", "));
            if report.counts.keys().any(|kind| !matches!(kind, Flaw::ObjectGone | Flaw::HoldAbsent)) {
                say!("`tickmark retention extend` brings each lock up to its date.");
            }
            if report.counts.contains_key(&Flaw::HoldAbsent) {
                say!("Repeat `tickmark retention hold` to set each flag; `tickmark retention show` lists the holds.");
            }
        }
    }
}

fn show(home: &Home, global: &Global) -> Result<Status> {
    let (archive, now) = (home.archive(), Clock::default().now());
    let (catalog, registry) = (archive.catalog()?, Registry::load(&archive, &[])?);
    let (settings, mut rows, mut controls) = (catalog.settings(), Vec::new(), Vec::new());
    for definition in registry.definitions() {
        let id = &definition.control_id;
        let regulations = registry.regulations(id, &[&definition.cde_id], now);
        let years = settings.years_under(&regulations);
        let (known, unknown): (Vec<_>, Vec<_>) =
            regulations.into_iter().partition(|it| settings.retention.years_of(it).is_some());
        let cde = definition.cde_id.to_string();
        rows.push([id.to_string(), cde, years.to_string(), known.join(", "), unknown.join(", ")]);
        controls.push(json!({
            "control_id": id, "years": years, "until": settings.kept_until(now, years),
            "regulations": known, "not_in_the_table": unknown,
        }));
    }
    let holds: Vec<_> = catalog.holds()?.into_values().map(|it| it.body).filter(|it| !it.released).collect();
    let locks = home.bucket.as_ref().map(|_| (settings.retention.mode(), catalog.horizon_reached()));
    let (mode, logs_until) = locks.unzip();
    global.report(&json!({ "mode": mode, "logs_until": logs_until, "controls": controls, "holds": holds }), || {
        super::retention_settings::print(settings);
        match locks {
            Some((mode, until)) => say!("Locks:       {mode}; the logs were given {until}\n"),
            None => say!("Locks:       none, as the archive is a folder\n"),
        }
        terminal::table(["CONTROL", "CDE", "YEARS", "ITS OR ITS CDE'S REGULATIONS", "NOT IN THE TABLE"], rows);
        for Hold { name, controls, period, by, reason, .. } in &holds {
            let controls: Vec<_> = controls.iter().map(ControlId::as_str).collect();
            let controls = if controls.is_empty() { "all controls".into() } else { controls.join(", ") };
            let period = period.map(|it| format!(" in {it}")).unwrap_or_default();
            say!("Legal hold {name:?} on {controls}{period}, by {by}: {reason:?}");
        }
    })
}
