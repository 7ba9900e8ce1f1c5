//! The archive's own health: the built-in controls' recent slots, and the ages that an operator watches.

use jiff::{ToSpan, civil::Date, tz::TimeZone};
use tickmark_archive::Purpose;
pub use tickmark_archive::verify::Coverage;
use tickmark_evidence::{
    Time, catalog::Settings, health::BuiltIn, period::Period, population::Population, record::Record, run::ListedRecord,
};

use crate::{
    Error, Library, Reader, Result,
    deliveries::{Undelivered, undelivered},
    witnesses::Witnessing,
};

pub struct Health {
    pub rows: Vec<HealthRow>,
    pub created: Time,
    pub settings: Settings,
    pub has_locks: bool,
    pub witnessing: Witnessing,
    /// `None` if the archive was never verified.
    pub coverage: Option<Coverage>,
    pub undelivered: Vec<Undelivered>,
}

pub struct HealthRow {
    pub control: BuiltIn,
    pub period: Period,
    /// `None` if it has never run, or cannot be read.
    pub population: Option<Population>,
    /// The checks of its last run.
    pub checks: Vec<Record>,
    /// Why it cannot be read, and whether that is damage.
    pub problem: Option<(bool, String)>,
}

/// How far back a reader looks, unless she names a period.
fn recent(control: BuiltIn, today: Date) -> Period {
    let first = match control {
        BuiltIn::Integrity | BuiltIn::Posture => today.saturating_sub(90.days()),
        BuiltIn::SomeLocks => today.first_of_month().saturating_sub(23.months()),
        BuiltIn::AllLocks => today.first_of_year().saturating_sub(9.years()),
    };
    Period::Days(first, today)
}

impl Reader {
    pub fn health(&self, asked: Option<Period>) -> Result<Health> {
        let (catalog, now) = (self.library.archive.catalog()?, self.now());
        let row = |it| self.health_row(it, asked.unwrap_or_else(|| recent(it, now.date_in(&TimeZone::UTC))));
        Ok(Health {
            rows: BuiltIn::ALL.into_iter().map(row).collect::<Result<_>>()?,
            created: catalog.key_history().first().map_or(now, |it| it.sealed_at),
            settings: catalog.settings().clone(),
            has_locks: self.library.has_locks(),
            witnessing: Witnessing::of(&catalog, now)?,
            coverage: Coverage::of(&catalog.verifications(catalog.head.size)?),
            undelivered: undelivered(&self.library.archive, &catalog, now)?,
        })
    }

    fn health_row(&self, control: BuiltIn, period: Period) -> Result<HealthRow> {
        let read = self.control(&control.id()).and_then(|log| {
            // Slots lapse while nothing is sealed, and a silent archive is what this must show.
            let population = log.whole_population_now(period)?;
            Ok((self.last_checks(&population)?, population))
        });
        let row = HealthRow { control, period, population: None, checks: Vec::new(), problem: None };
        match read {
            Ok((checks, population)) => Ok(HealthRow { population: Some(population), checks, ..row }),
            Err(Error::NotFound) => Ok(row),
            Err(error) if error.is_damage() || error.is_expiry() => {
                Ok(HealthRow { problem: Some((error.is_damage(), error.detail())), ..row })
            }
            Err(error) => Err(error),
        }
    }

    fn last_checks(&self, population: &Population) -> Result<Vec<Record>> {
        let Some(run) = population.runs.values().max_by_key(|it| (it.body.time, it.index)) else {
            return Ok(Vec::new());
        };
        let open =
            |it: &ListedRecord| Ok(run.body.open_record(it, &self.library.archive.get_of_run(run, &it.object)?)?);
        self.manifest(run)?.records.iter().map(open).collect()
    }
}

/// Read from the catalog, so every process gives the same. What was never done is as old as the archive.
pub struct Ages {
    pub heads_seconds: i64,
    pub verification_seconds: i64,
    /// Of the part that has gone unchecked longest.
    pub coverage_seconds: i64,
    pub records_key_days: i64,
    /// What the last verification found, and what it could not check.
    pub verified: Option<(u64, u64)>,
    pub witnesses: usize,
    /// Those that stand.
    pub refusals: usize,
    /// The longest that anything has waited for a witness.
    pub unwitnessed_seconds: i64,
}

impl Library {
    pub fn ages(&self) -> Result<Ages> {
        let (catalog, now) = (self.archive.catalog()?, self.now());
        let age = |time: Option<Time>| now.second() - time.unwrap_or(catalog.key_history()[0].sealed_at).second();
        let all = catalog.verifications(catalog.head.size)?;
        let witnessing = Witnessing::of(&catalog, now)?;
        let waiting_since = witnessing.witnesses.iter().filter_map(|it| it.waiting_since).min();
        Ok(Ages {
            heads_seconds: age(catalog.last_heads().map(|it| it.at)),
            verification_seconds: age(all.last().map(|it| it.at)),
            coverage_seconds: age(Coverage::of(&all).and_then(|it| it.since)),
            records_key_days: Purpose::Records.key_age(&catalog, now),
            verified: all.last().map(|it| (it.findings, it.unchecked)),
            witnesses: witnessing.witnesses.len(),
            refusals: witnessing.alarms().count(),
            unwitnessed_seconds: age(waiting_since.or(Some(now))),
        })
    }
}
