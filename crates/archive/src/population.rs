//! Reading a population from a control's log, and gathering its proof.

use std::collections::BTreeMap;

use tickmark_evidence::{
    ControlId, Invalid, LogName, Time,
    changes::Authorization,
    checkpoint::Checkpoint,
    correction::Correction,
    definition::Definition,
    delegation::Delegation,
    entry::{Body, Entry, Leaf, Opening, Sealed},
    follow_up::FollowUp,
    incident::Incident,
    merkle::TILE,
    period::Period,
    population::{Basis, Freeze, Offset, Overlay, Population, PopulationProof, heads_to_open},
    proof::Leaves,
    record::CheckResult,
    run::{ObjectRef, Run},
    sign_off::SignOff,
    time::Window,
    verdict::Doubt,
};

use crate::{Archive, Error, LogView, Result, Wanted, log::Placed};

/// A population as far as it can be read.
pub struct Populated {
    pub population: Population,
    /// The first reason why it may not be whole. Nothing may then be concluded from it.
    pub damage: Option<String>,
}

impl Populated {
    pub fn intact(self) -> Result<Population> {
        self.damage.map_or(Ok(self.population), |why| Err(Error::Damaged(why)))
    }
}

/// Those of one kind that open and pass `check`. The first that does not is the `damage`, unless there is some.
fn bodies_in<B: Body>(
    entries: &[Placed],
    log: &LogName,
    damage: &mut Option<String>,
    check: impl Fn(&B) -> Result<(), Doubt>,
) -> Vec<Sealed<B>> {
    let open = |(index, _, entry): &Placed| {
        let checked = entry.open::<B>(*index).and_then(|it| check(&it.body).map(|()| it));
        checked.map_err(|doubt| damage.get_or_insert(format!("entry {index} of {log}: {doubt}"))).ok()
    };
    entries.iter().filter(|(_, leaf, _)| leaf.is::<B>()).filter_map(open).collect()
}

impl LogView<'_> {
    pub fn freeze(&self) -> Freeze {
        Freeze { head: self.checkpoint.head, catalog_size: self.catalog.head.size }
    }

    /// The slot times that concern `period`, or all times.
    pub(crate) fn reach(&self, period: Option<Period>) -> Result<Window> {
        let Some(period) = period else { return Ok(Window::ALL) };
        let schedule = self.log.schedule()?;
        Ok(schedule.reach(schedule.window(period.days(self.catalog.settings().fiscal))))
    }
}

impl Archive {
    /// The freeze at an earlier checkpoint, of this log or of the catalog.
    pub fn freeze_at(&self, view: &LogView, checkpoint: &Checkpoint) -> Result<Freeze> {
        let (catalog, name) = (&view.catalog, &view.log.log.name);
        let refuse = |why: String| Error::Invalid(Invalid(why));
        let of = catalog.log_of(&checkpoint.origin).filter(|log| log == name || *log == LogName::Catalog);
        let of = of.ok_or_else(|| {
            refuse(format!(
                "the checkpoint is of {}; give one of this archive's catalog, or of {name}",
                checkpoint.origin
            ))
        })?;
        catalog.signer_of(&of, checkpoint).map_err(|doubt| refuse(doubt.to_string()))?;
        if of == *name {
            // The catalog of that time, so that the same checkpoint always gives the same population.
            let sealed_at = self.last_sealing(view, checkpoint.head.size)?;
            let earlier = catalog
                .entries
                .iter()
                .take_while(|it| Leaf::parse(&it.leaf).is_ok_and(|leaf| leaf.sealed_at <= sealed_at));
            return Ok(Freeze { head: checkpoint.head, catalog_size: earlier.count().max(1) as u64 });
        }
        if !catalog.extends(checkpoint.head) {
            return Err(Error::Damaged("the catalog does not extend that checkpoint".into()));
        }
        let head = self.pinned_below(catalog, name, checkpoint.head.size)?;
        let head = head.ok_or_else(|| refuse(format!("{name} did not exist at that checkpoint; give a later one")))?;
        Ok(Freeze { head, catalog_size: checkpoint.head.size })
    }

    fn last_sealing(&self, view: &LogView, size: u64) -> Result<Time> {
        match view.log.sealed_at().filter(|_| size == view.log.size()) {
            Some(time) => Ok(time),
            None => Ok(Leaf::parse(&view.log.entry(size.saturating_sub(1))?.leaf)?.sealed_at),
        }
    }

    pub fn population(&self, view: &LogView, control: &ControlId, period: Period, freeze: Freeze) -> Result<Populated> {
        self.population_by(view, control, period, freeze, Time::MIN)
    }

    /// As it will be if nothing is sealed before `now`. No checkpoint vouches for that, so no proof gives the same.
    pub fn population_by(
        &self,
        view: &LogView,
        control: &ControlId,
        period: Period,
        freeze: Freeze,
        now: Time,
    ) -> Result<Populated> {
        let (read, expired) = self.remains(view, control, period, freeze, now)?;
        expired.map_or(Ok(read), |until| Err(Error::Expired(until)))
    }

    /// For a population that cannot be derived, as a rule set has expired. A verifier tells that from a loss by the
    /// sealed dates and its own clock.
    pub fn expired_proof(
        &self,
        view: &LogView,
        control: &ControlId,
        period: Period,
        freeze: Freeze,
        allowed: Window,
    ) -> Result<PopulationProof> {
        let read = self.remains(view, control, period, freeze, Time::MIN)?.0.intact()?;
        self.population_proof(view, &read, allowed, &Wanted::default())
    }

    /// With the date of a rule set that has expired, without which the items may be wrong.
    fn remains(
        &self,
        view: &LogView,
        control: &ControlId,
        period: Period,
        freeze: Freeze,
        now: Time,
    ) -> Result<(Populated, Option<Time>)> {
        let (LogView { catalog, log, .. }, name) = (view, &view.log.log.name);
        if freeze.catalog_size > catalog.head.size || freeze.head != log.head() && !log.extends(freeze.head)? {
            return Err(Error::Damaged(format!("{name} does not extend the log at which this population was frozen")));
        }
        let schedule = log.schedule_at(freeze.head.size)?;
        let window = schedule.window(period.days(catalog.settings_at(freeze.catalog_size).fiscal));
        let reach = schedule.reach(window);
        let (mut runs, others) = log.concerning_with::<Run>(reach, |leaf| !leaf.is::<Run>())?;

        let mut damage = runs.damage;
        let follow_ups = bodies_in::<FollowUp>(&others, name, &mut damage, |_| Ok(()));
        let corrections = bodies_in::<Correction>(&others, name, &mut damage, |it| it.check(control, catalog));
        let mut authorizations = bodies_in::<Authorization>(&others, name, &mut damage, |_| Ok(()));
        authorizations.retain(|it| it.index < freeze.head.size);
        let mut run_times = Vec::new();
        if let Some(around) = Overlay::reach(&corrections, &schedule, window) {
            let (neighbours, leaves) = log.concerning_with::<Correction>(around, Leaf::is::<Run>)?;
            damage = damage.or(neighbours.damage);
            run_times.extend(leaves.iter().filter(|it| it.0 < freeze.head.size).filter_map(|it| it.1.from));
        }
        let received: Vec<_> = corrections.iter().filter_map(Sealed::received).collect();
        runs.bodies.retain(|run| {
            let Err(doubt) = run.check() else { return true };
            damage.get_or_insert(format!("entry {} of {name}: {doubt}", run.index));
            false
        });
        let mut noting = |error| match error {
            Error::Damaged(why) => {
                damage.get_or_insert(why);
                Ok(())
            }
            error => Err(error),
        };
        self.check_view(view).or_else(&mut noting)?;
        let delegations = log.delegations().or_else(|error| noting(error).map(|()| Vec::new()))?;
        let pinned = self.pinned_below(catalog, name, freeze.catalog_size);
        let pinned = pinned.or_else(|error| noting(error).map(|()| None))?;
        let (mut rule_sets, mut expired) = (BTreeMap::new(), None);
        let users = received.iter().chain(&runs.bodies).map(|run| (run.body.rules.sha256, run));
        for (digest, run) in users.collect::<BTreeMap<_, _>>() {
            match self.get_of_run(run, &run.body.rules).and_then(|bytes| Ok(run.body.open_rules(&bytes)?)) {
                Ok(set) => drop(rule_sets.insert(digest, set)),
                Err(Error::Expired(until)) => expired = Some(until),
                Err(error) => noting(error)?,
            }
        }
        let sealed_by = freeze.sealed_by(catalog, self.last_sealing(view, freeze.head.size)?, pinned).max(now);
        let (runs, overlay) = (runs.bodies, Overlay { corrections, run_times });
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
        Ok((Populated { population: Population { authorizations, ..Population::derive(basis)? }, damage }, expired))
    }

    /// The names of the checks that did not pass, from the records of the incident's first item. A gap has none.
    pub fn failed_checks(&self, runs: &BTreeMap<u64, Sealed<Run>>, incident: &Incident) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let runs = incident.first.runs.iter().filter_map(|entry| runs.get(entry));
        for run in runs.filter(|run| run.body.result != CheckResult::Pass) {
            let read = |object: &ObjectRef| match self.get_of_run(run, object) {
                Err(Error::Expired(_)) => Ok(None),
                bytes => bytes.map(Some),
            };
            let Some(manifest) = read(&run.body.manifest)? else { continue };
            let manifest = run.body.open_manifest(&manifest)?;
            for listed in manifest.records.iter().filter(|it| it.result != CheckResult::Pass) {
                let Some(bytes) = read(&listed.object)? else { continue };
                let rule = run.body.open_record(listed, &bytes)?.rule;
                let name = match rule.column.filter(|column| !rule.name.contains(column)) {
                    Some(column) => format!("{} on {column}", rule.name),
                    None => rule.name,
                };
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        Ok(names)
    }

    /// The population as a verifier who `held` these checkpoints derives it from every leaf, and the proof. It rests on no
    /// hint and no index.
    pub fn prove(
        &self,
        view: &LogView,
        read: &Population,
        allowed: Window,
        held: &[Checkpoint],
    ) -> Result<(Population, PopulationProof)> {
        let proof = self.population_proof(view, read, allowed, &Wanted::default())?;
        Ok((proof.verify(&read.control_id, read.period, read.freeze, held)?.0, proof))
    }

    /// Every leaf as it is stored. It opens the definitions, the delegations, all that concerns the population's times,
    /// and the last runs before them if those lie in `allowed`, the slot times that the reader may see.
    pub fn population_proof(
        &self,
        view: &LogView,
        population: &Population,
        allowed: Window,
        wanted: &Wanted,
    ) -> Result<PopulationProof> {
        let (reach, look_back) =
            (population.schedule.reach(population.window), population.look_back().shared_with(allowed));
        let is_needed = |it: &Leaf| match it.is::<SignOff>() {
            true => it.is_sign_off_within(population.window),
            false => it.is::<Definition>() || it.is::<Delegation>() || it.from.is_some() && it.concerns(reach),
        };
        let read = |tile| {
            let split = |(index, entry): (u64, Option<Entry>)| {
                let entry = entry?;
                let leaf = Leaf::parse(&entry.leaf).ok().map(|it| (is_needed(&it), it));
                let is_earlier = |it: &Leaf| (it.is::<Run>() || it.is::<Authorization>()) && it.concerns(look_back);
                let leaf = leaf.filter(|(is_needed, it)| *is_needed || is_earlier(it));
                // A body that is not the leaf's could be anything, from any control.
                let opened = leaf.filter(|(_, leaf)| leaf.digest == entry.opening.digest()).map(|(is_needed, leaf)| {
                    let run = entry.opening.open::<Run>(&leaf).ok();
                    let run = run.map(|body| Sealed { index, sealed_at: leaf.sealed_at, body });
                    (is_needed, (leaf.from, entry.opening), run)
                });
                Some((entry.leaf, opened))
            };
            Ok((tile * TILE..).zip(view.log.stored_tile(tile)?).map(split).collect::<Vec<_>>())
        };
        let tiles = view.log.each_tile(view.log.tiles(), read)?;
        let (mut log, mut rules, mut first_run) = (Leaves::default(), BTreeMap::new(), None);
        let (mut earlier, mut openings) = (Vec::new(), Vec::new());
        for (index, entry) in (0..).zip(tiles.into_iter().flatten()) {
            let (leaf, opened) = entry.unzip();
            log.leaves.push(leaf);
            match opened.flatten() {
                Some((true, (_, opening), run)) => {
                    log.opened.insert(index, opening);
                    first_run = first_run.or(run.as_ref().map(|_| index));
                    rules.extend(run.map(|run| (run.body.rules.sha256, run.body.rules)));
                }
                Some((false, (time, opening), run)) => {
                    earlier.extend(run);
                    openings.push((time, index, opening));
                }
                None => {}
            }
        }
        let start = population.baseline_start(&earlier).unwrap_or(Time::MAX);
        let baseline = openings.into_iter().filter(|(time, ..)| Some(start) <= *time);
        log.opened.extend(baseline.map(|(_, index, opening)| (index, opening)));
        for run in earlier.into_iter().filter(|run| start <= run.body.slot_time()) {
            rules.entry(run.body.rules.sha256).or_insert(run.body.rules);
        }

        // A correction that brings a run in proves it by some heads, and needs its rule set.
        let open_correction = |(index, opening): (&u64, &Opening)| {
            let leaf = log.leaves[*index as usize].as_deref().filter(|leaf| leaf.contains(Correction::KIND))?;
            opening.open::<Correction>(&Leaf::parse(leaf).ok()?).ok()?.place().cloned()
        };
        let places: Vec<_> = log.opened.iter().filter_map(open_correction).collect();
        rules.extend(places.iter().filter_map(|it| it.run().ok()).map(|run| (run.body.rules.sha256, run.body.rules)));

        let catalog_sizes = [&wanted.catalog_sizes[..], &[population.freeze.catalog_size]].concat();
        let mut proof = PopulationProof {
            anchor: self.anchor(view, &Wanted { catalog_sizes, log_sizes: wanted.log_sizes.clone() })?,
            log,
            offsets: Offset::throughout(&population.schedule, reach),
            rule_sets: rules.into_iter().map(|(digest, object)| (digest, self.find_sealed(&object))).collect(),
        };
        // A log's times may go back at a reset, however long ago.
        let resets = view.catalog.resets().map(|(index, _)| index);
        let placing = places.iter().map(|it| it.heads).filter(|index| view.catalog.heads_at(*index).is_some());
        self.open_heads(view, &mut proof, &Vec::from_iter(resets.chain(placing)))?;
        let heads = heads_to_open(&view.catalog, &proof.anchor, population.window.start, first_run);
        self.open_heads(view, &mut proof, &heads)?;
        let first = heads.first().copied().or(view.catalog.last_pin(view.catalog.head.size));
        proof.anchor.catalog.opened.extend(view.catalog.testimony_after(first.unwrap_or(u64::MAX)));
        Ok(proof)
    }
}
