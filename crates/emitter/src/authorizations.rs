//! Sealing why a source's rules changed: as its owner says, or as the pipeline said with the run.

use tickmark_archive::{LogView, LogWriter};
use tickmark_evidence::{
    ControlId, LogName, Time,
    changes::{Authorization, Change, Grounds, Kind, LOOK_BACK, Speaker},
    delegation::Standing,
    entry::Sealed,
    period::Period,
    population::{Freeze, Population},
    run::Run,
    time::{DAY, Window},
};

use crate::{Emitter, Error, PlannedRun, Result, SealedRun, delegations::standing, refuse};

/// Most runs change nothing, which the runs of these last seconds are enough to show.
const GLANCE: i64 = 2 * DAY;

fn of_run(run: &Sealed<Run>, source: &str, grounds: &Grounds, role: Speaker, by: Option<String>) -> Authorization {
    let (control_id, slot_time) = (run.body.control_id.clone(), run.body.slot_time());
    Authorization { control_id, run: run.index, slot_time, source: source.into(), grounds: grounds.clone(), role, by }
}

impl Emitter {
    /// For the change of `source` that the entry `run` first shows. Gives its entry, and whether it is new.
    pub fn authorize(
        &self,
        control: &ControlId,
        by: &str,
        (source, run): (&str, u64),
        grounds: &Grounds,
    ) -> Result<(u64, bool)> {
        let mut outcome = (0, false);
        self.vault.append(&LogName::Control(control.clone()), |writer| -> Result<_> {
            let (_, standing) = standing(writer, by, self.now())?;
            let role = if standing == Standing::Owner { Speaker::Owner } else { Speaker::Delegate };
            let body = of_run(&writer.snapshot.body(run)?, source, grounds, role, Some(by.to_ascii_lowercase()));
            let moment = Window { start: body.slot_time, end: body.slot_time.plus(1) };
            let all = writer.snapshot.concerning::<Authorization>(moment)?.intact()?;
            let last = all.iter().rfind(|it| it.body.run == run && it.body.source == source);
            outcome = last.filter(|it| it.body == body).map_or((writer.snapshot.size(), true), |it| (it.index, false));
            Ok(if outcome.1 { vec![writer.entry(&body)?] } else { Vec::new() })
        })?;
        self.follow(control);
        Ok(outcome)
    }

    /// Seals the grounds that came with each run, if it shows a change that has none. The runs are sealed already, so a
    /// crash before this leaves a change that the same file, sent again, or else the owner authorizes.
    pub(crate) fn authorize_runs(
        &self,
        control: &ControlId,
        planned: &[&PlannedRun],
        sealed: &mut [SealedRun],
    ) -> tickmark_archive::Result<()> {
        let carrying = planned.iter().zip(&*sealed).enumerate();
        let carrying: Vec<_> = carrying
            .filter_map(|(at, (run, it))| {
                Some(Carried { at, entry: it.entry?, grounds: run.grounds.as_ref()?, by: &run.manifest.sent_by })
            })
            .collect();
        let Some(first) = carrying.first().map(|it| it.at) else { return Ok(()) };
        let mut outcomes = Vec::new();
        let appended = self.vault.append(&LogName::Control(control.clone()), |writer| -> Result<_> {
            let bodies;
            (bodies, outcomes) = self.to_authorize(writer, control, &carrying)?;
            Ok(bodies.iter().map(|it| writer.entry_after(it, it.slot_time)).collect::<Result<_, _>>()?)
        });
        match appended {
            Ok(_) => {}
            // An outage passes, and the sender must then try again. Damage must not fail every later run.
            Err(Error::Archive(error @ tickmark_archive::Error::Storage { .. })) => return Err(error),
            Err(why) => outcomes = vec![(first, Err(why.to_string()))],
        }
        for (at, outcome) in outcomes {
            match outcome {
                Ok(entry) => sealed[at].authorization = Some(entry),
                Err(why) => sealed[at].unauthorized = Some(why),
            }
        }
        self.follow(control);
        Ok(())
    }

    fn to_authorize(
        &self,
        writer: &LogWriter,
        control: &ControlId,
        carrying: &[Carried],
    ) -> Result<(Vec<Authorization>, Vec<Outcome>)> {
        let log = &writer.snapshot;
        let runs = carrying.iter().map(|it| log.body::<Run>(it.entry)).collect::<Result<Vec<_>, _>>()?;
        let Some(view) = self.vault.signed(&log.log.name)? else { return refuse("its log is not signed yet") };
        let (view, schedule) = (LogView { log: log.clone(), ..view }, log.schedule()?);
        // Both ends of each slot, as a long one belongs to the period in which it ends.
        let ends = runs.iter().map(|run| run.body.slot_time()).flat_map(|time| {
            schedule.slot_across(time.plus(1)).map_or([time; 2], |slot| [slot.start, slot.end.plus(-1)])
        });
        let days = ends.map(|time| time.date_in(&schedule.zone_at(time)));
        let Some((first, last)) = days.clone().min().zip(days.max()) else {
            return Ok(Default::default());
        };
        let freeze = Freeze { head: log.head(), ..view.freeze() };
        let population = self.vault.population(&view, control, Period::Days(first, last), freeze)?.intact()?;
        let since = |seconds: i64| Window { start: population.window.start.plus(-seconds), end: Time::MAX };

        let glance = self.vault.changes(&view, &population, since(GLANCE))?;
        let is_steady = |run: &Sealed<Run>| {
            let timeline = glance.sources.iter().find(|it| it.source == run.body.source);
            !run.body.is_production()
                || timeline
                    .and_then(|it| it.unchanged_since)
                    .is_some_and(|it| !population.runs.contains_key(&it.entry) && it.time < run.body.time)
        };
        if runs.iter().all(is_steady) {
            return Ok(Default::default());
        }
        let changes = self.vault.changes(&view, &population, Window::ALL)?;
        let earlier = log.concerning::<Authorization>(since(LOOK_BACK))?.intact()?;
        let mut all: Vec<_> = earlier.into_iter().map(|it| it.body).collect();
        let (known, mut outcomes) = (all.len(), Vec::new());
        let mut in_order: Vec<_> = carrying.iter().zip(&runs).collect();
        in_order.sort_by_key(|(_, run)| (run.body.time, run.index));
        for (Carried { at, grounds, by, .. }, run) in in_order {
            let source = &run.body.source;
            // No run speaks for a batch that failed to come.
            let is_made = |it: &Change| it.needs_authorization && it.differences[0].kind != Kind::Stopped;
            if !changes.shown_by(source, run.index).any(is_made)
                || all.iter().any(|it| it.run == run.index && it.source == *source)
            {
                continue;
            }
            let mut is_spent = false;
            for used in all.iter().filter(|it| it.source == *source && it.grounds == **grounds) {
                is_spent |= !is_one_change(&log.body(used.run)?, run, &population);
            }
            if is_spent {
                outcomes.push((*at, Err("its reason, ticket and approver are those of an earlier change".into())));
                continue;
            }
            outcomes.push((*at, Ok(log.size() + (all.len() - known) as u64)));
            all.push(of_run(run, source, grounds, Speaker::Pipeline, (*by).clone()));
        }
        Ok((all.split_off(known), outcomes))
    }
}

/// What came with the run at one place of a submission.
struct Carried<'a> {
    at: usize,
    entry: u64,
    grounds: &'a Grounds,
    by: &'a Option<String>,
}

/// A run's place, with its authorization's entry or why it has none.
type Outcome = (usize, Result<u64, String>);

/// Flags that stay in a job must not authorize whatever is changed next. But one change may show in each batch of a
/// slot, or again in a run that arrives late.
fn is_one_change(first: &Sealed<Run>, run: &Sealed<Run>, population: &Population) -> bool {
    let share_a_slot = population.items.iter().any(|it| it.runs.contains(&first.index) && it.runs.contains(&run.index));
    let (first, run) = (&first.body, &run.body);
    (first.rules.sha256 == run.rules.sha256 && run.time < first.time) || (share_a_slot && first.batch != run.batch)
}
