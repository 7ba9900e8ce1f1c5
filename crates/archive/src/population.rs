//! Reading a population from a control's log, and gathering its proof.

use std::collections::BTreeMap;

use tickmark_evidence::{
    ControlId, Invalid, LogName, Time,
    checkpoint::Checkpoint,
    definition::Definition,
    delegation::Delegation,
    entry::{Entry, Leaf},
    follow_up::FollowUp,
    incident::Incident,
    period::Period,
    population::{Basis, Freeze, Offset, Population, PopulationProof},
    proof::Leaves,
    record::CheckResult,
    run::{ObjectRef, Run},
    sign_off::SignOff,
};

use crate::{Archive, Error, LogView, Result, Wanted};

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

impl LogView<'_> {
    pub fn freeze(&self) -> Freeze {
        Freeze { head: self.checkpoint.head, catalog_size: self.catalog.head.size }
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
        if !checkpoint.head.is_prefix_of(&catalog.entries.iter().map(Entry::hash).collect::<Vec<_>>()) {
            return Err(Error::Damaged("the catalog does not extend that checkpoint".into()));
        }
        let head = catalog
            .last_pin(checkpoint.head.size)
            .map(|index| self.pinned(catalog, name, index))
            .transpose()?
            .flatten();
        let head = head.ok_or_else(|| refuse(format!("{name} did not exist at that checkpoint; give a later one")))?;
        Ok(Freeze { head, catalog_size: checkpoint.head.size })
    }

    fn last_sealing(&self, view: &LogView, size: u64) -> Result<Time> {
        let last = size.saturating_sub(1);
        let leaf = view.log.stored_entry(last)?.and_then(|entry| Leaf::parse(&entry.leaf).ok());
        let known = leaf.map(|leaf| leaf.sealed_at).or(view.log.sealed_at().filter(|_| size == view.log.size()));
        known.ok_or_else(|| Error::Damaged(format!("entry {last} of {} is missing", view.log.log.name)))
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
        let (LogView { catalog, log, .. }, name) = (view, &view.log.log.name);
        if freeze.catalog_size > catalog.head.size || freeze.head != log.head() && !log.extends(freeze.head)? {
            return Err(Error::Damaged(format!("{name} does not extend the log at which this population was frozen")));
        }
        let schedule = log.schedule_at(freeze.head.size)?;
        let window = schedule.window(period.days(catalog.settings_at(freeze.catalog_size).fiscal));
        let reach = schedule.reach(window);
        let (runs, follow_ups) = (log.concerning::<Run>(reach)?, log.concerning::<FollowUp>(reach)?);

        let mut damage = runs.damage.or(follow_ups.damage);
        let mut noting = |error| match error {
            Error::Damaged(why) => {
                damage.get_or_insert(why);
                Ok(())
            }
            error => Err(error),
        };
        self.check_view(view).or_else(&mut noting)?;
        let delegations = log.delegations().or_else(|error| noting(error).map(|()| Vec::new()))?;
        let mut pin = None;
        if let Some(index) = catalog.last_pin(freeze.catalog_size) {
            let head = self.pinned(catalog, name, index).or_else(|error| noting(error).map(|()| None))?;
            pin = catalog.heads_at(index).map(|heads| heads.at).zip(head);
        }
        let mut rule_sets = BTreeMap::new();
        for (digest, run) in runs.bodies.iter().map(|run| (run.body.rules.sha256, run)).collect::<BTreeMap<_, _>>() {
            match self.get_of_run(run, &run.body.rules).and_then(|bytes| Ok(run.body.open_rules(&bytes)?)) {
                Ok(set) => drop(rule_sets.insert(digest, set)),
                Err(error) => noting(error)?,
            }
        }
        let sealed_by = freeze.sealed_by(self.last_sealing(view, freeze.head.size)?, pin).max(now);
        let (runs, follow_ups) = (runs.bodies, follow_ups.bodies);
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
        Ok(Populated { population: Population::derive(basis)?, damage })
    }

    /// The names of the checks that did not pass, from the records of the incident's first item. A gap has none.
    pub fn failed_checks(&self, population: &Population, incident: &Incident) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for run in population.runs_of(&incident.first.runs).filter(|run| run.body.result != CheckResult::Pass) {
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

    /// The population as a verifier derives it from every leaf, and the proof. It rests on no hint and no index.
    pub fn prove(&self, view: &LogView, read: &Population) -> Result<(Population, PopulationProof)> {
        let proof = self.population_proof(view, read, &Wanted::default())?;
        Ok((proof.verify(&read.control_id, read.period, read.freeze)?.0, proof))
    }

    /// Every leaf as it is stored, with the definitions, the delegations and all that concerns the population's times opened.
    pub fn population_proof(
        &self,
        view: &LogView,
        population: &Population,
        wanted: &Wanted,
    ) -> Result<PopulationProof> {
        let reach = population.schedule.reach(population.window);
        let read = |tile| {
            let split = |entry: Entry| {
                // A body that is not the leaf's could be anything, from any control.
                let leaf = Leaf::parse(&entry.leaf).ok().filter(|it| match () {
                    () if it.is::<SignOff>() => it.is_sign_off_within(population.window),
                    () => it.is::<Definition>() || it.is::<Delegation>() || it.from.is_some() && it.concerns(reach),
                });
                let leaf = leaf.filter(|leaf| leaf.digest == entry.opening.digest());
                let run = leaf.as_ref().and_then(|leaf| entry.opening.open::<Run>(leaf).ok());
                (entry.leaf, leaf.map(|_| entry.opening), run.map(|run| run.rules))
            };
            Ok(view.log.stored_tile(tile)?.into_iter().map(|entry| entry.map(split)).collect::<Vec<_>>())
        };
        let tiles = view.log.each_tile(view.log.tiles(), read)?;
        let (mut log, mut rules) = (Leaves::default(), BTreeMap::new());
        for (index, entry) in (0..).zip(tiles.into_iter().flatten()) {
            let (leaf, opening, rule_set) =
                entry.map_or((None, None, None), |(leaf, opening, set)| (Some(leaf), opening, set));
            log.leaves.push(leaf);
            log.opened.extend(opening.map(|opening| (index, opening)));
            rules.extend(rule_set.map(|object| (object.sha256, object)));
        }
        let catalog_sizes = [&wanted.catalog_sizes[..], &[population.freeze.catalog_size]].concat();
        Ok(PopulationProof {
            anchor: self.anchor(view, &Wanted { catalog_sizes, log_sizes: wanted.log_sizes.clone() })?,
            log,
            offsets: Offset::throughout(&population.schedule, reach),
            rule_sets: rules.into_iter().map(|(digest, object)| (digest, self.find_sealed(&object))).collect(),
        })
    }
}
