//! The way out for an archive that a wrong clock has dated ahead. What was sealed keeps its date; heads say that time
//! goes on from today, and every population that this concerns says so too.

use tickmark_evidence::{
    Invalid, LogName, Time,
    catalog::{Catalog, Heads},
    entry::Entry,
    run::CLOCK_SKEW,
};

use crate::{Archive, Error, LogWriter, Result, Snapshot, Vault, random, vault::unless_damaged};

pub const RESET_ADVICE: &str = "if this clock is right, run `tickmark checkpoint --reset-clock`";

impl Archive {
    /// Whether the clock was set back over the log's last entry, so that the next may be dated before it.
    pub fn is_reset(&self, catalog: &Catalog, log: &Snapshot) -> Result<bool> {
        for (index, _) in catalog.resets().filter(|(_, reset)| log.sealed_at().is_some_and(|last| reset.resets(last))) {
            if self.pinned(catalog, &log.log.name, index)? == Some(log.head()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Vault {
    /// Gives the time that it set the archive's clock back from.
    pub fn reset_clock(&self) -> Result<Time> {
        if let Some((ours, theirs)) = self.clock.beside(&*self.store)?.filter(|it| it.0.plus(CLOCK_SKEW) < it.1) {
            return Err(Error::Clock { ours, theirs });
        }
        let mut logs = Vec::from_iter(self.logs(&*self.catalog()?)?);
        logs.retain(|log| !matches!(log, LogName::Trail(_)));
        let mut from = Time::MIN;
        for log in logs.iter().chain([&LogName::Catalog]) {
            from = from.max(unless_damaged(LogWriter::open(self, log.clone()))?.map_or(from, |it| it.floor()));
        }
        if from <= self.clock.now().plus(CLOCK_SKEW) {
            return Err(Invalid("nothing is dated ahead of this clock, so there is nothing to reset".into()).into());
        }
        let checkpoint = self.seal_heads_by(|_, heads| {
            let at = self.clock.now();
            Ok(Entry::new(&Heads { at, reset_from: Some(from.max(heads.at)), ..heads }, random()?, at))
        })?;
        self.try_to_stamp(&checkpoint);
        // A definition governs from its sealing on, so one that is dated ahead would wait for that day.
        for log in logs.iter().filter(|log| matches!(log, LogName::Control(_))) {
            unless_damaged(self.append(log, |writer| {
                let schedule = writer.snapshot.schedule()?;
                let ahead = schedule.terms().last().filter(|it| self.clock.now() < it.definition.sealed_at);
                ahead.map(|it| writer.entry(&it.definition.body)).into_iter().collect()
            }))?;
        }
        Ok(from)
    }
}
