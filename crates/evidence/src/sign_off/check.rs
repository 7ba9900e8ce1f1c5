//! Whether a sign-off is sound. The emitter asks before it commits one, and every verifier asks again.

use super::{Excerpt, MAX_SKEW, MAX_TRIP, Placed, SignOff, SignerRole, Statement};
use crate::{
    Time,
    catalog::Catalog,
    delegation::Standing,
    entry::{Body, Sealed},
    follow_up::FollowUp,
    id_token::Claims,
    incident::{Incident, State},
    merkle::Head,
    population::{Basis, FollowedUp, Freeze, Item, ItemStatus, Overlay, Population},
    proof::Leaves,
    run::Run,
    time::Window,
    verdict::{Doubt, require},
};

impl Excerpt {
    /// `extends` says whether the log began as that head. It gives what the sealed key vouches for; `None` for a link.
    pub fn check(
        &self,
        sealed: &Sealed<SignOff>,
        catalog: &Catalog,
        extends: impl Fn(Head) -> bool,
    ) -> Result<Option<Claims>, Doubt> {
        let (Sealed { index, sealed_at, body }, statement) = (sealed, sealed.body.open()?);
        let (Freeze { head, catalog_size }, period, window) = (statement.freeze, statement.period, statement.window);
        require(statement.control_id == self.control, || "it is of another control".into())?;
        require(head.size <= *index && catalog_size <= catalog.head.size && extends(head), || {
            "its checkpoint is not one of this log".into()
        })?;
        let days = period.days(catalog.settings_at(catalog_size).fiscal);
        require(self.schedule(head.size)?.window(days) == window, || format!("its times are not those of {period}"))?;
        require(self.pack(period, window, head.size)?.digest == statement.pack, || {
            "its digest is not that of the pack at its checkpoint".into()
        })?;
        require(self.pack(period, window, *index)?.digest == statement.pack, || {
            "the pack changed between the review and the signing".into()
        })?;
        require(statement.supersedes == self.last_sign_off(window, *index), || {
            "the pack was signed again between the review and this signing".into()
        })?;
        require(window.end <= statement.time, || format!("it was made before {period} ended"))?;
        require((statement.time.plus(-MAX_SKEW)..=statement.time.plus(MAX_TRIP)).contains(sealed_at), || {
            format!("it was made at {}, too far from its sealing at {sealed_at}", statement.time)
        })?;

        let delegations: Vec<_> = self.delegations.iter().filter(|it| it.index < *index).cloned().collect();
        let schedule = self.schedule(*index)?;
        let standing = Standing::of(&statement.name, &schedule, &delegations, *sealed_at);
        let claimed = (statement.role, statement.on_behalf_of.as_deref());
        require(standing.is_some_and(|it| (SignerRole::of(&it), it.delegate_of()) == claimed), || {
            format!("{} was not the control's {} when it was sealed", statement.name, statement.capacity())
        })?;
        body.check_sign_in(*sealed_at)
    }

    /// The quarter as it was signed, from the proof of `shown`: a population that holds it, at any freeze.
    pub fn population_as_signed(
        &self,
        statement: &Statement,
        sealed_at: Time,
        shown: &Population,
        log: &Leaves,
        catalog: &Catalog,
    ) -> Result<Population, Doubt> {
        let (Statement { period, window, freeze, .. }, size) = (statement.clone(), statement.freeze.head.size);
        let schedule = self.schedule(size)?;
        let (ours, reach) = (schedule.own_times(window), shown.schedule.reach(shown.window));
        let (runs, answered) =
            (self.of_kind::<Run>(ours, size), Window { start: schedule.reach(window).start, ..window });
        // A definition sealed between the two freezes can have moved the end of the last slot.
        if runs.clone().any(|it| !it.leaf.concerns(reach)) {
            return Err(Doubt::Unchecked(
                "its last occurrence has runs past this period; check a longer period".into(),
            ));
        }
        let placed = self.leaves.iter().map(|it| (it.index, &it.leaf, log.opened.get(&it.index)));
        let basis = Basis {
            overlay: Overlay::open(placed, size, ours.shared_with(reach), &self.control, catalog)?,
            control: self.control.clone(),
            period,
            freeze,
            sealed_by: sealed_at,
            schedule,
            window,
            runs: open_all(runs, log)?,
            follow_ups: open_all(self.of_kind::<FollowUp>(answered, size), log)?,
            delegations: Vec::new(),
            rule_sets: shown.rule_sets.clone(),
        };
        Population::derive(basis).map_err(|why| Doubt::Unchecked(why.0))
    }

    fn of_kind<B: Body>(&self, window: Window, size: u64) -> impl Iterator<Item = &Placed> + Clone {
        self.leaves.iter().filter(move |it| it.index < size && it.leaf.is::<B>() && it.leaf.concerns(window))
    }
}

fn open_all<'a, B: Body>(wanted: impl Iterator<Item = &'a Placed>, log: &Leaves) -> Result<Vec<Sealed<B>>, Doubt> {
    let open = |it: &Placed| it.leaf.open(it.index, log.opened.get(&it.index));
    wanted.map(|it| open(it).map_err(|doubt| doubt.about(format!("entry {}", it.index)))).collect()
}

/// What plain "effective" needs to be sound. `signed` is the population at the statement's freeze, as sealed by the
/// time of the sign-off.
pub fn check_nothing_open(signed: &Population) -> Result<(), Doubt> {
    let is_resolved =
        |item: &Item| signed.follow_ups.iter().any(|it| item.follow_ups.last() == Some(&it.index) && it.body.resolved);
    let why = match signed.as_corrected().find(|it| it.followed_up != FollowedUp::NotNeeded && !is_resolved(it)) {
        Some(open) => format!("an incident was unresolved, at {}", open.id),
        None if signed.not_yet_due > 0 => "an occurrence still waited for a run".into(),
        None => return Ok(()),
    };
    Err(Doubt::Failed(format!("it was signed as plainly effective while {why}")))
}

impl SignerRole {
    pub fn of(standing: &Standing) -> Self {
        if *standing == Standing::Owner { Self::Owner } else { Self::Delegate }
    }
}

/// Why plain "effective" cannot be signed, if it cannot. Verifiers ask less: a resolved gap could once be signed over.
pub fn bar_to_effective(population: &Population) -> Option<String> {
    let unresolved = Incident::all(population).iter().filter(|it| it.state != State::Resolved).count();
    // These become incidents by the mere passing of time, which no digest shows.
    let is_waiting = population.not_yet_due > 0
        || population
            .as_corrected()
            .any(|it| it.status == ItemStatus::Incomplete && population.sealed_by <= it.deadline);
    // A follow-up explains a gap, but the control did not operate throughout.
    let is_gap = |it: &&Item| it.status == ItemStatus::Missed || it.status == ItemStatus::Incomplete && !is_waiting;
    match (population.as_corrected().filter(is_gap).count(), unresolved) {
        (0, 0) => is_waiting.then(|| "an occurrence still waits for a run".into()),
        (0, 1) => Some("an incident is unresolved".into()),
        (0, n) => Some(format!("{n} incidents are unresolved")),
        (1, 0) => Some("the quarter has a missed or incomplete occurrence".into()),
        (n, 0) => Some(format!("the quarter has {n} missed or incomplete occurrences")),
        (_, 1) => Some("an incident is unresolved, and the quarter has a missed or incomplete occurrence".into()),
        (_, n) => Some(format!("{n} incidents are unresolved, and the quarter has a missed or incomplete occurrence")),
    }
}
