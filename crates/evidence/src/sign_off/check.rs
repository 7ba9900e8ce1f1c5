//! Whether a sign-off is sound. The emitter asks before it commits one, and every verifier asks again.

use super::{Excerpt, MAX_SKEW, MAX_TRIP, SignOff, SignerRole};
use crate::{
    catalog::Catalog,
    delegation::Standing,
    entry::Sealed,
    id_token::Claims,
    incident::{Incident, State},
    merkle::Head,
    population::{Freeze, ItemStatus, Population},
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
}

impl SignerRole {
    pub fn of(standing: &Standing) -> Self {
        if *standing == Standing::Owner { Self::Owner } else { Self::Delegate }
    }
}

/// Why plain "effective" cannot be signed, if it cannot.
pub fn bar_to_effective(population: &Population) -> Option<String> {
    let unresolved = Incident::all(population).iter().filter(|it| it.state != State::Resolved).count();
    // These become incidents by the mere passing of time, which no digest shows.
    let is_waiting = population.not_yet_due > 0
        || population.items.iter().any(|it| it.status == ItemStatus::Incomplete && population.sealed_by <= it.deadline);
    match unresolved {
        0 => is_waiting.then(|| "a slot still waits for a run".into()),
        1 => Some("an incident is unresolved".into()),
        n => Some(format!("{n} incidents are unresolved")),
    }
}
