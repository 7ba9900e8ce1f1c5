//! The proof that a population is complete: every leaf of the log, with all that concerns the period opened.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    Basis, Freeze, Overlay, Population, RuleSets,
    cautions::{Around, Cover},
    history::{History, heads_to_open},
    witnessed::Testimony,
};
use crate::{
    ControlId, Digest, LogName, Time,
    catalog::Catalog,
    changes::{Authorization, Background},
    checkpoint::Checkpoint,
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
    witness::Trust,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PopulationProof {
    /// At the log's newest checkpoint. It opens the last heads below the freeze, and all from the period's start on.
    pub anchor: Anchor,
    pub log: Leaves,
    /// The rule set of each run that concerns the period, and of the opened runs before it.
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
    /// Where two sets of rules differ, so would their slots, and nobody has tampered with anything.
    fn check(&self, schedule: &Schedule) -> Result<(), Doubt> {
        let Self { zone, at, seconds } = self;
        match schedule.terms().iter().find(|term| term.definition.body.time_zone == *zone) {
            Some(term) if term.zone.to_offset(at.timestamp()).seconds() != *seconds => Err(Doubt::Unchecked(format!(
                "this release and the proof's disagree on the time in {zone} at {at}; update the older"
            ))),
            _ => Ok(()),
        }
    }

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
    /// The caller still compares [`Catalog::first_key`] with a key that it got another way, and asks whether the proof
    /// [extends](Self::extends) each of the `held` checkpoints. Here they only decide what is pinned.
    pub fn verify(
        &self,
        control: &ControlId,
        period: Period,
        freeze: Freeze,
        held: &[Checkpoint],
    ) -> Result<(Population, Catalog), Doubt> {
        self.verify_witnessed(control, period, freeze, held, &Trust::default())
    }

    /// As [`Self::verify`], with what the reader's witnesses confirm. The caller still [checks the name](Trust::check_name).
    pub fn verify_witnessed(
        &self,
        control: &ControlId,
        period: Period,
        freeze: Freeze,
        held: &[Checkpoint],
        trust: &Trust,
    ) -> Result<(Population, Catalog), Doubt> {
        let name = LogName::Control(control.clone());
        let catalog = self.anchor.verify(&name)?;
        let hashes = self.log.hashes()?;
        require(Head::of(&hashes) == self.anchor.checkpoint.head, || {
            "the log's entries do not add up to its checkpoint".into()
        })?;
        require(freeze.head.is_prefix_of(&hashes) && freeze.catalog_size <= catalog.head.size, || {
            "the log does not extend the one at which the population was frozen".into()
        })?;
        let entries = self.entries()?;
        let leaves: Vec<_> = entries.iter().map(|(leaf, _)| leaf).collect();
        let history = History::read(&self.anchor, &catalog, &name)?;
        history.check_sealing(&leaves)?;
        let frozen = &entries[..freeze.head.size as usize];

        let definitions = opened::<Definition>(frozen, Window::ALL)?;
        let is_ours = |id: &ControlId| require(id == control, || "an entry is of another control".into());
        definitions.iter().try_for_each(|it| is_ours(&it.body.control_id))?;
        let schedule = Schedule::new(definitions).map_err(|why| Doubt::Unchecked(why.0))?;
        self.offsets.iter().try_for_each(|offset| offset.check(&schedule))?;
        let window = schedule.window(period.days(catalog.settings_at(freeze.catalog_size).fiscal));
        let reach = schedule.reach(window);
        let (runs, follow_ups) = (opened::<Run>(&entries, reach)?, opened::<FollowUp>(frozen, reach)?);
        let controls = runs.iter().map(|it| &it.body.control_id).chain(follow_ups.iter().map(|it| &it.body.control_id));
        let delegations = opened::<Delegation>(frozen, Window::ALL)?;
        controls.chain(delegations.iter().map(|it| &it.body.control_id)).try_for_each(is_ours)?;

        history.require_open(&heads_to_open(&catalog, &self.anchor, window.start, runs.first().map(|it| it.index)))?;
        runs.iter()
            .try_for_each(|run| history.check_run(run).map_err(|it| it.about(format!("entry {}", run.index))))?;

        // A sign-off past the freeze may rest on a later correction.
        let placed = (0..).zip(&entries).map(|(index, (leaf, opening))| (index, leaf, *opening));
        let overlay = Overlay::open(placed, freeze.head.size, reach, control, &catalog)?;

        let pinned = catalog.last_pin(freeze.catalog_size).map(|index| self.anchor.pinned(&catalog, &name, index));
        let last_leaf = frozen.last().ok_or_else(|| Doubt::Failed("the log is empty".into()))?.0.sealed_at;
        let sealed_by = freeze.sealed_by(&catalog, last_leaf, pinned.transpose()?.flatten());
        let received: Vec<_> = overlay.corrections.iter().filter_map(Sealed::received).collect();
        let rule_sets = self.open_rule_sets(runs.iter().chain(&received))?;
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
            overlay,
            rule_sets,
        };
        let mut population = Population::derive(basis).map_err(|why| Doubt::Unchecked(why.0))?;

        let (look_back, mut earlier, mut closed) = (population.look_back(), Vec::new(), None);
        for (index, (leaf, opening)) in
            (0..).zip(frozen).filter(|(_, (it, _))| it.is::<Run>() && it.concerns(look_back))
        {
            match opening.map(|it| it.open(leaf)).transpose().map_err(|it| it.about(format!("entry {index}")))? {
                Some(body) => earlier.push(Sealed { index, sealed_at: leaf.sealed_at, body }),
                None => closed = closed.max(leaf.from),
            }
        }
        let cover = held.iter().filter_map(|it| self.cover(&catalog, &name, it).ok()).max();
        let testimony = Testimony::read(trust, &catalog, &self.anchor.catalog, &history)?;
        population.items.iter_mut().for_each(|item| item.witnessed = testimony.as_ref().and_then(|it| it.of(item)));
        let around = Around { catalog: &catalog, leaves: &leaves, earlier: &earlier, closed, cover, testimony };
        population.caveats = Some(population.caveats_from(&around));

        let start = earlier.iter().map(|run| run.body.slot_time()).fold(reach.start, Time::min);
        population.authorizations = opened::<Authorization>(frozen, Window { start, ..reach })?;
        population.authorizations.iter().try_for_each(|it| is_ours(&it.body.control_id))?;
        earlier.retain(|run| closed < Some(run.body.slot_time()));
        population.baseline = self.baseline(earlier, &catalog);
        Ok((population, catalog))
    }

    /// Whether the proof, which has been verified, extends a checkpoint that was kept elsewhere.
    pub fn extends(&self, catalog: &Catalog, log: &LogName, held: &Checkpoint) -> Result<(), Doubt> {
        self.cover(catalog, log, held).map(drop)
    }

    fn cover(&self, catalog: &Catalog, log: &LogName, held: &Checkpoint) -> Result<Cover, Doubt> {
        let of = catalog.log_of(&held.origin);
        let of = of.ok_or_else(|| Doubt::Failed(format!("the bundle is of another archive, {}", catalog.archive())))?;
        let leaves = match &of {
            LogName::Catalog => &self.anchor.catalog,
            _ if of == *log => &self.log,
            _ => return Err(Doubt::Unchecked(format!("it is of another log; give one of the catalog, or of {log}"))),
        };
        let (size, hashes) = (held.head.size, leaves.hashes()?);
        if size > hashes.len() as u64 {
            let why = "it is later than the bundle, which so cannot show that they agree; download the bundle again, or give an earlier one";
            return Err(Doubt::Unchecked(why.into()));
        }
        catalog.signer_of(&of, held)?;
        require(held.head.is_prefix_of(&hashes), || {
            format!("the bundle's log does not start with the {size} entries that it had then")
        })?;
        if of == *log {
            let last = leaves.leaves[..size as usize].iter().flatten().next_back().map(|leaf| Leaf::parse(leaf));
            return Ok(Cover { size, as_of: last.transpose()?.map(|leaf| leaf.sealed_at), is_of_catalog: false });
        }
        let Some(index) = catalog.last_pin(size) else {
            return Ok(Cover { size: 0, as_of: None, is_of_catalog: true });
        };
        if !self.anchor.pins.contains_key(&index) {
            return Err(Doubt::Unchecked(
                "the bundle does not hold the heads of that time; give a later checkpoint".into(),
            ));
        }
        let size = self.anchor.pinned(catalog, log, index)?.map_or(0, |head| head.size);
        Ok(Cover { size, as_of: catalog.heads_at(index).map(|heads| heads.at), is_of_catalog: true })
    }

    /// What the packs within `window` follow from, at the anchor's checkpoint. Verify the proof first.
    pub fn excerpt(&self, control: &ControlId, window: Window) -> Result<Excerpt, Doubt> {
        let entries = self.entries()?;
        let placed = (0..).zip(self.log.hashes()?).zip(&entries);
        Ok(Excerpt {
            control: control.clone(),
            definitions: opened(&entries, Window::ALL)?,
            delegations: opened(&entries, Window::ALL)?,
            leaves: placed.map(|((index, hash), (leaf, _))| Placed { index, hash, leaf: leaf.clone() }).collect(),
            sign_offs: opened_where(&entries, |leaf| leaf.is_sign_off_within(window))?,
        })
    }

    fn entries(&self) -> Result<Vec<(Leaf, Option<&Opening>)>, Doubt> {
        let parse = |index, leaf| Leaf::parse(leaf).map_err(|it| it.about(format!("entry {index}")));
        self.log.all()?.into_iter().enumerate().map(|(index, (leaf, it))| Ok((parse(index, leaf)?, it))).collect()
    }

    /// An earlier run's rule set may be lost, which is no flaw of this period. Its changes then say so.
    fn baseline(&self, earlier_runs: Vec<Sealed<Run>>, catalog: &Catalog) -> Background {
        let users = earlier_runs.iter().unique_by(|run| run.body.rules.sha256);
        let rule_sets = users.flat_map(|run| self.open_rule_sets([run].into_iter())).flatten().collect();
        Background { earlier_runs, rule_sets, keys: catalog.key_history().to_vec(), ..Background::default() }
    }

    fn open_rule_sets<'a>(&self, runs: impl Iterator<Item = &'a Sealed<Run>>) -> Result<RuleSets, Doubt> {
        let users: BTreeMap<_, _> = runs.map(|run| (run.body.rules.sha256, run)).collect();
        let open = |(digest, run): (Digest, &Sealed<Run>)| {
            let found = self.rule_sets.get(&digest).unwrap_or(&Found::Missing);
            let set = found.bytes().and_then(|bytes| run.body.open_rules(bytes));
            Ok((digest, set.map_err(|doubt| doubt.about(format!("the rule set of entry {}", run.index)))?))
        };
        users.into_iter().map(open).collect()
    }
}
