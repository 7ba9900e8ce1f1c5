//! The proof that a population is complete: every leaf of the log, with all that concerns the period opened.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Basis, Freeze, Population, RuleSets};
use crate::{
    ControlId, Digest, LogName, Time,
    catalog::Catalog,
    definition::Definition,
    delegation::Delegation,
    entry::{Body, Leaf, Opening, Sealed},
    follow_up::FollowUp,
    merkle::Head,
    period::Period,
    proof::{Anchor, Found, Leaves},
    run::Run,
    schedule::Schedule,
    sign_off::{Excerpt, Placed},
    time::{DAY, Window},
    verdict::{Doubt, require},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PopulationProof {
    /// At the log's newest checkpoint, with the last heads below the freeze's catalog size opened.
    pub anchor: Anchor,
    pub log: Leaves,
    /// The rule set of each opened run.
    pub rule_sets: BTreeMap<Digest, Found>,
    /// Lets a verifier tell other time-zone rules from tampering. No slot is derived from them.
    #[serde(default)]
    pub offsets: Vec<Offset>,
}

/// How far ahead of UTC a zone's clocks are at one time, by the sender's rules.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offset {
    pub zone: String,
    pub at: Time,
    pub seconds: i32,
}

impl Offset {
    /// For each of the schedule's zones: on both sides of every change in `window`, at its end, and every four weeks.
    pub fn throughout(schedule: &Schedule, window: Window) -> Vec<Self> {
        let zones: BTreeMap<_, _> =
            schedule.terms().iter().map(|it| (&it.definition.body.time_zone, &it.zone)).collect();
        let mut offsets = Vec::new();
        for (name, zone) in zones {
            let changes = zone.following(window.start.timestamp()).map(|change| Time::from(change.timestamp()));
            let changes = changes.take_while(|at| *at <= window.end).flat_map(|at| [at.plus(-1), at]);
            let regular =
                (window.start.second()..window.end.second()).step_by(28 * DAY as usize).map(Time::from_second);
            let at = |at: Time| Self { zone: name.clone(), at, seconds: zone.to_offset(at.timestamp()).seconds() };
            offsets.extend(changes.chain(regular).chain([window.end]).map(at));
        }
        offsets
    }
}

type Entries<'a> = [(Leaf, Option<&'a Opening>)];

fn opened<B: Body>(entries: &Entries, window: Window) -> Result<Vec<Sealed<B>>, Doubt> {
    opened_where(entries, |leaf| leaf.is::<B>() && leaf.concerns(window))
}

fn opened_where<B: Body>(entries: &Entries, is_wanted: impl Fn(&Leaf) -> bool) -> Result<Vec<Sealed<B>>, Doubt> {
    let wanted = (0..).zip(entries).filter(|(_, (leaf, _))| is_wanted(leaf));
    let open = |(index, (leaf, opening)): (u64, &(Leaf, Option<&Opening>))| {
        let withheld = || Doubt::Failed(format!("it is a {} that concerns this period, and was withheld", B::KIND));
        let body = opening.ok_or_else(withheld).and_then(|opening| opening.open(leaf));
        let subject = || leaf.from.map_or(format!("entry {index}"), |time| format!("entry {index} ({time})"));
        Ok(Sealed { index, sealed_at: leaf.sealed_at, body: body.map_err(|doubt| doubt.about(subject()))? })
    };
    wanted.map(open).collect()
}

impl PopulationProof {
    /// The caller still compares [`Catalog::first_key`] with a key that it got another way.
    pub fn verify(&self, control: &ControlId, period: Period, freeze: Freeze) -> Result<(Population, Catalog), Doubt> {
        let name = LogName::Control(control.clone());
        let catalog = self.anchor.verify(&name)?;
        let hashes = self.log.hashes()?;
        require(Head::of(&hashes) == self.anchor.checkpoint.head, || {
            "the log's entries do not add up to its checkpoint".into()
        })?;
        require(freeze.head.is_prefix_of(&hashes) && freeze.catalog_size <= catalog.head.size, || {
            "the log does not extend the one at which the population was frozen".into()
        })?;
        let parse = |(index, (leaf, opening))| {
            Ok((Leaf::parse(leaf).map_err(|it| it.about(format!("entry {index}")))?, opening))
        };
        let entries: Vec<_> = self.log.all()?.into_iter().enumerate().map(parse).collect::<Result<_, Doubt>>()?;
        // A definition that was dated back could erase a gap.
        require(entries.is_sorted_by_key(|(leaf, _)| leaf.sealed_at), || {
            "the log's times of sealing go backwards".into()
        })?;
        for (index, heads) in catalog.pins.iter().filter_map(|(index, heads)| Some((*index, (*heads)?))) {
            if self.anchor.pins.contains_key(&index) {
                let next = self.anchor.pinned(&catalog, &name, index)?.map_or(0, |head| head.size);
                require(entries.get(next as usize).is_none_or(|(leaf, _)| heads.may_lack(leaf.sealed_at)), || {
                    format!("entry {next} is dated back: the log did not hold it yet at {}", heads.at)
                })?;
            }
        }
        let frozen = &entries[..freeze.head.size as usize];

        let definitions = opened::<Definition>(frozen, Window::ALL)?;
        let (is_ours, foreign) =
            (definitions.iter().all(|it| it.body.control_id == *control), "an entry is of another control");
        require(is_ours, || foreign.into())?;
        let schedule = Schedule::new(definitions).map_err(|why| Doubt::Unchecked(why.0))?;
        let window = schedule.window(period.days(catalog.settings_at(freeze.catalog_size).fiscal));
        let reach = schedule.reach(window);
        let (runs, follow_ups) = (opened::<Run>(&entries, reach)?, opened::<FollowUp>(frozen, reach)?);
        let controls = runs.iter().map(|it| &it.body.control_id).chain(follow_ups.iter().map(|it| &it.body.control_id));
        let delegations = opened::<Delegation>(frozen, Window::ALL)?;
        require(controls.chain(delegations.iter().map(|it| &it.body.control_id)).all(|id| id == control), || {
            foreign.into()
        })?;

        let pin = catalog.last_pin(freeze.catalog_size).map(|index| {
            Ok(catalog.heads_at(index).map(|heads| heads.at).zip(self.anchor.pinned(&catalog, &name, index)?))
        });
        let last_leaf = frozen.last().ok_or_else(|| Doubt::Failed("the log is empty".into()))?.0.sealed_at;
        let sealed_by = freeze.sealed_by(last_leaf, pin.transpose().map_err(|doubt: Doubt| doubt)?.flatten());
        let rule_sets = self.open_rule_sets(&runs)?;
        let basis = Basis {
            control: control.clone(),
            period,
            freeze,
            sealed_by,
            schedule,
            window,
            runs,
            follow_ups,
            delegations,
            rule_sets,
        };
        Ok((Population::derive(basis).map_err(|why| Doubt::Unchecked(why.0))?, catalog))
    }

    /// What the packs within `window` follow from, at the anchor's checkpoint. Verify the proof first.
    pub fn excerpt(&self, control: &ControlId, window: Window) -> Result<Excerpt, Doubt> {
        let parse = |(leaf, opening)| Ok((Leaf::parse(leaf)?, opening));
        let entries: Vec<_> = self.log.all()?.into_iter().map(parse).collect::<Result<_, Doubt>>()?;
        let placed = (0..).zip(self.log.hashes()?).zip(&entries);
        Ok(Excerpt {
            control: control.clone(),
            definitions: opened(&entries, Window::ALL)?,
            delegations: opened(&entries, Window::ALL)?,
            leaves: placed.map(|((index, hash), (leaf, _))| Placed { index, hash, leaf: leaf.clone() }).collect(),
            sign_offs: opened_where(&entries, |leaf| leaf.is_sign_off_within(window))?,
        })
    }

    fn open_rule_sets(&self, runs: &[Sealed<Run>]) -> Result<RuleSets, Doubt> {
        let users: BTreeMap<_, _> = runs.iter().map(|run| (run.body.rules.sha256, run)).collect();
        let open = |(digest, run): (Digest, &Sealed<Run>)| {
            let set = self
                .rule_sets
                .get(&digest)
                .unwrap_or(&Found::Missing)
                .bytes()
                .and_then(|bytes| run.body.open_rules(bytes));
            Ok((digest, set.map_err(|doubt| doubt.about(format!("the rule set of entry {}", run.index)))?))
        };
        users.into_iter().map(open).collect()
    }
}
