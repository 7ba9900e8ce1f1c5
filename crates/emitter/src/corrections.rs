//! Proposing a correction, and sealing it once someone else approves.

use itertools::Itertools;
use tickmark_archive::{LogView, LogWriter};
use tickmark_evidence::{
    ControlId, LogName, Time,
    correction::{Act, Claim, Correction, Decision, Outcome, Proposal, ProposalId, Proposed, Proposing},
    entry::Sealed,
    period::Period,
    population::Population,
    run::{Run, is_production},
    time::{DAY, Window},
};

use crate::{Emitter, Error, Result, grants::is_name, refuse};

/// About a page.
const MAX_REASON_CHARS: usize = 4000;

/// The entries of the production runs that it names, less those that a correction has taken out already.
fn runs_in(asked: &Proposing, population: &Population) -> Result<Vec<u64>> {
    let Proposing { control, period, .. } = asked;
    let all = || population.runs.values();
    if let Some(id) = asked.run_ids.iter().find(|id| all().all(|run| run.body.run_id != id.trim())) {
        return refuse(format!(
            "{control} has no run {id:?} in {period}; copy the run id from the run's page, and give a period that \
                 holds the start of its slot"
        ));
    }
    let is_named = |run: &Run| asked.run_ids.is_empty() || asked.run_ids.iter().any(|id| run.run_id == id.trim());
    let counts = |run: &Sealed<Run>| {
        run.body.is_production() && population.corrections.iter().all(|it| it.body.run != Some(run.index))
    };
    let runs = all().filter(|run| is_named(&run.body) && counts(run)).map(|run| run.index).collect_vec();
    if runs.is_empty() {
        return refuse(format!(
            "no such run counts for {control} in {period}: it is of another environment, or corrected already"
        ));
    }
    Ok(runs)
}

fn check_schedule(claim: &Claim, population: &Population) -> Result<()> {
    let Claim::Schedule { frequency, effective_to, exempt_dates } = claim else { return Ok(()) };
    let Population { control_id, period, schedule, window, .. } = population;
    let starts = Window { start: schedule.reach(*window).start, ..*window };
    let terms = schedule.terms().iter().filter(|it| it.starts.overlaps(starts));
    let sealed = terms.map(|it| &it.definition.body).collect_vec();
    if sealed.is_empty() {
        return refuse(format!("{control_id} has no schedule in {period}; check the id and the period"));
    }
    let [first, last] = [window.start, window.end.plus(-1)].map(|time| time.date_in(&schedule.zone_at(time)));
    if let Some(day) = exempt_dates.iter().find(|day| !(first..=last).contains(day)) {
        return refuse(format!("{day} is not in {period}; give the period that holds it"));
    }
    if let Some(day) = effective_to.filter(|day| last <= *day) {
        return refuse(format!("an end on {day} changes nothing in {period}; give the period that follows the end"));
    }
    let is_as_sealed = frequency.is_none_or(|given| sealed.iter().all(|it| it.frequency == given));
    if is_as_sealed && effective_to.is_none() && exempt_dates.is_empty() {
        return refuse("that is the schedule as it was sealed; give another frequency, an end or exempt days");
    }
    Ok(())
}

fn sealed_under(writer: &LogWriter, id: ProposalId, window: Window) -> Result<Vec<Correction>> {
    let all = writer.snapshot.concerning::<Correction>(window)?.intact()?;
    Ok(all.into_iter().map(|it| it.body).filter(|it| it.id == id).collect())
}

impl Emitter {
    fn act(&self, by: &str, stated: bool) -> Result<Act> {
        if !is_name(by) {
            return refuse("a name is one short line of text; give the person's e-mail address");
        }
        Ok(Act { by: by.trim().into(), at: self.now(), stated })
    }

    fn population_now(&self, control: &ControlId, period: Period) -> Result<(LogView<'_>, Population)> {
        let Some(view) = self.vault.signed(&LogName::Control(control.clone()))? else {
            return refuse(format!("the archive has no control {control}; check the spelling"));
        };
        let population = self.vault.population(&view, control, period, view.freeze())?.intact()?;
        Ok((view, population))
    }

    /// The same proposal, sent again while it waits, is sealed once.
    pub fn propose(&self, asked: &Proposing) -> Result<ProposalId> {
        let (Proposing { control, period, .. }, reason) = (asked, asked.reason.trim());
        if reason.is_empty() || reason.chars().count() > MAX_REASON_CHARS {
            return refuse(format!("say in at most {MAX_REASON_CHARS} characters what was wrong, and why"));
        }
        if control.is_built_in() {
            return refuse(format!("{control} is Tickmark's own, and takes no correction"));
        }
        let (proposed, (_, population)) = (self.act(&asked.by, asked.stated)?, self.population_now(control, *period)?);
        let mut claim = asked.claim.clone();
        let runs = match &mut claim {
            Claim::Schedule { exempt_dates, .. } if asked.run_ids.is_empty() => {
                *exempt_dates = exempt_dates.iter().copied().sorted().dedup().collect();
                check_schedule(&claim, &population).map(|()| Vec::new())?
            }
            Claim::NotProduction { environment } if !asked.run_ids.is_empty() => {
                *environment = environment.trim().into();
                if !is_name(environment) || is_production(Some(environment)) {
                    return refuse("name the environment that the run was really of, such as test or staging");
                }
                runs_in(asked, &population)?
            }
            Claim::BelongsTo { control: other } => {
                let log = self.vault.signed(&LogName::Control(other.clone()))?;
                let is_registered =
                    log.map(|it| it.log.schedule()).transpose()?.is_some_and(|it| it.latest().is_some());
                if other == control || other.is_built_in() || !is_registered {
                    return refuse(format!("{other} is no other registered control; check the id that was meant"));
                }
                runs_in(asked, &population)?
            }
            _ => return refuse("a correction is either of the schedule, or of runs that it names; give one of them"),
        };
        let body =
            Proposal { control_id: control.clone(), period: *period, claim, runs, reason: reason.into(), proposed };
        let mut id = ProposalId(0);
        self.amend(|grants| {
            let repeats = |it: &&Proposed| {
                let again = Proposal { proposed: it.proposal.proposed.clone(), ..body.clone() };
                it.outcome == Outcome::Pending && it.proposal == again && again.proposed.is_by(&body.proposed.by)
            };
            let same = grants.proposals.iter().find(repeats);
            id = same.map_or(ProposalId(grants.size), |it| it.id);
            Ok(same.is_none().then(|| body.clone()))
        })?;
        Ok(id)
    }

    fn proposed(&self, id: ProposalId) -> Result<Proposed> {
        let found = self.vault.grants()?.proposals.iter().find(|it| it.id == id).cloned();
        found.map_or_else(|| refuse(format!("there is no correction {id}; `tickmark correction list` shows them")), Ok)
    }

    /// An approval overrides a refusal that raced it, as its corrections are sealed by then.
    fn decide(&self, proposal: ProposalId, outcome: Outcome) -> Result<()> {
        self.amend(|grants| {
            let is_final = |it: &Proposed| it.id == proposal && matches!(it.outcome, Outcome::Approved(_));
            Ok((!grants.proposals.iter().any(is_final)).then(|| Decision { proposal, outcome: outcome.clone() }))
        })
    }

    /// Seals those of `all` that an earlier try has not.
    fn seal_corrections(&self, control: &ControlId, id: ProposalId, window: Window, all: &[Correction]) -> Result<()> {
        let run_of = |it: &Correction| it.run.or(it.place().map(|place| place.index));
        self.vault.append(&LogName::Control(control.clone()), |writer| -> Result<_> {
            let done = sealed_under(writer, id, window)?;
            let missing = all.iter().filter(|it| done.iter().all(|done| run_of(done) != run_of(it)));
            Ok(missing.map(|it| writer.entry(it)).try_collect()?)
        })?;
        self.follow(control);
        Ok(())
    }

    /// A crash leaves the proposal waiting with some corrections sealed, and approving it again seals the rest. A run
    /// reaches its new control before it leaves the old, so that a failure is never in neither.
    pub fn approve_correction(&self, id: &ProposalId, by: &str, stated: bool) -> Result<()> {
        let (id, approved) = (*id, self.act(by, stated)?);
        let Proposed { proposal: Proposal { control_id, period, claim, runs, reason, proposed }, outcome, .. } =
            self.proposed(id)?;
        if proposed.is_by(by) {
            return Err(Error::NotAllowed("nobody approves their own correction; have someone else approve it"));
        }
        match outcome {
            Outcome::Pending => {}
            Outcome::Approved(_) => return Ok(()),
            Outcome::Declined(it) => return refuse(format!("{} has declined {id}; propose it anew", it.by)),
        }
        let (_, population) = self.population_now(&control_id, period)?;
        let is_rival =
            |it: &&Sealed<Correction>| it.body.id != id && it.body.run.is_some_and(|run| runs.contains(&run));
        if let Some(rival) = population.corrections.iter().find(is_rival) {
            return refuse(format!("{} has corrected one of its runs since; decline {id}", rival.body.id));
        }
        let (window, reach) = (population.window, population.schedule.reach(population.window));
        let (from, to, approval) = (reach.start, window.end.plus(-1), Outcome::Approved(approved.clone()));
        let whole = Correction { control_id, id, from, to, claim, run: None, reason, proposed, approved };
        let at = |time: Time| Correction { from: time, to: time, ..whole.clone() };
        let named = population.runs_of(&runs).collect_vec();
        if named.len() != runs.len() {
            return refuse(format!("its runs are no longer in {period}; decline {id}, and propose it anew"));
        }
        if let Claim::BelongsTo { control: receiver } = &whole.claim {
            let places = self.vault.places_of(&whole.control_id, &named)?;
            let received = named.iter().zip(places).map(|(run, place)| Correction {
                control_id: receiver.clone(),
                claim: Claim::Received { control: whole.control_id.clone(), proof: place.into() },
                ..at(run.body.slot_time())
            });
            self.seal_corrections(receiver, id, reach, &received.collect_vec())?;
        }
        let of_runs = named.iter().map(|run| Correction { run: Some(run.index), ..at(run.body.slot_time()) });
        let own = if runs.is_empty() { vec![whole.clone()] } else { of_runs.collect() };
        self.seal_corrections(&whole.control_id, id, reach, &own)?;
        self.decide(id, approval)
    }

    /// Its proposer may decline it too, which withdraws it.
    pub fn decline_correction(&self, id: &ProposalId, by: &str, stated: bool) -> Result<()> {
        let (declined, Proposed { proposal, outcome, .. }) = (self.act(by, stated)?, self.proposed(*id)?);
        let first_written =
            if let Claim::BelongsTo { control } = &proposal.claim { control } else { &proposal.control_id };
        let (view, population) = self.population_now(first_written, proposal.period)?;
        let around = Window { start: population.window.start.plus(-2 * DAY), end: Time::MAX };
        let is_begun = view.log.concerning::<Correction>(around)?.intact()?.iter().any(|it| it.body.id == *id);
        match outcome {
            Outcome::Declined(_) => Ok(()),
            Outcome::Pending if !is_begun => self.decide(*id, Outcome::Declined(declined)),
            Outcome::Pending => refuse(format!("an approval of {id} broke off halfway; approve it again to finish")),
            Outcome::Approved(it) => refuse(format!("{} has approved {id}, and nothing sealed can be erased", it.by)),
        }
    }
}
