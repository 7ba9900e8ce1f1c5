//! Samples are kept in the trail: each is the item of an event in a trail labelled `draws`.

use tickmark_evidence::{
    Digest, LogName,
    access::{Access, Role},
    action::Action,
    catalog::Catalog,
    draw::{Draw, Sample, Standing},
    entry::{Entry, Sealed},
    population::{Item, Population},
    run::Run,
};

use crate::{
    Archive, Error, Result, overlap,
    trail::{self, TrailWriter},
};

/// The label of the trails that hold samples, so that listing them reads no other.
pub const LABEL: &str = "draws";
pub const ACTION: &str = "draw";

pub struct Drawn {
    pub id: String,
    pub access: Access,
    pub sample: Sample,
    /// Which trail holds it. Within one second, only one trail's draws have an order.
    trail: usize,
}

#[derive(Default)]
pub struct Samples {
    /// Oldest first.
    pub drawn: Vec<Drawn>,
    /// The first reason why some may be missing.
    pub damage: Option<String>,
}

impl Samples {
    /// Among these, which are its team's. `sample` need not be kept yet.
    pub fn standing(&self, sample: &Sample) -> Standing {
        let (drawn, id) = (&self.drawn, sample.id());
        let parent =
            |it: &&Sample| drawn.iter().find(|old| Some(&old.id) == it.follows.as_ref()).map(|old| &old.sample);
        let line: Vec<_> = std::iter::successors(Some(sample), parent).collect();
        let has = |it: &Sample, seed: &String| it.draws.iter().any(|draw| draw.seed == *seed);
        let is_reused = |seed: &&String| {
            let brings = |it: &Sample| has(it, seed) && !parent(&it).is_some_and(|old| has(old, seed));
            let mut uses = drawn.iter().filter(|it| brings(&it.sample));
            let Some(first) = uses.next().filter(|_| !seed.is_empty()) else { return false };
            let ties = uses.filter(|it| it.sample.drawn_at == first.sample.drawn_at && it.trail != first.trail);
            ties.chain([first]).any(|it| !line.contains(&&it.sample))
        };
        let newer = drawn.iter().filter(|it| it.sample.follows.as_ref() == Some(&id));
        Standing {
            superseded_by: newer.map(|it| it.id.clone()).collect(),
            reused_seeds: sample.draws.iter().map(|draw| &draw.seed).filter(is_reused).cloned().collect(),
        }
    }
}

/// What has expired is not altered, and what cannot be read is an error.
fn is_damage<T>(read: Result<T>) -> Result<bool> {
    match read {
        Ok(_) | Err(Error::Expired(_)) => Ok(false),
        Err(Error::Damaged(_)) => Ok(true),
        Err(error) => Err(error),
    }
}

/// The event of drawing `sample`. Its `item` is yet to be set.
pub fn event(sample: &Sample, role: Role, credential: String) -> Access {
    Access {
        at: sample.drawn_at,
        subject: sample.drawn_by.clone(),
        role,
        credential,
        engagement: sample.engagement.clone(),
        action: ACTION.into(),
        did: Some(Action::Drew.name().into()),
        control_id: Some(sample.control_id.clone()),
        period: sample.draws.last().map(|draw| draw.period),
        status: 201,
        item: Digest::default(),
    }
}

/// The sample is durable when this returns. `writer` has the label [`LABEL`].
pub fn keep(writer: &mut TrailWriter, catalog: &Catalog, event: Access, sample: &Sample) -> Result<()> {
    writer.append(catalog, sample.drawn_at, vec![trail::entry(catalog, event, sample, sample.drawn_at)?])
}

fn open(trail: usize, entry: &Entry) -> Option<Drawn> {
    let access = entry.open::<Access>(0).ok()?.body;
    let item = entry.item.as_ref().filter(|item| item.digest() == access.item)?;
    let sample: Sample = serde_json::from_str(&item.body).ok()?;
    Some(Drawn { id: sample.id(), access, sample, trail })
}

impl Archive {
    /// Whether an object of the item's runs or follow-ups is not as sealed.
    pub fn is_altered(&self, population: &Population, item: &Item) -> Result<bool> {
        self.has_altered(population, item, true)
    }

    /// The same but for records, which a worksheet's script checks itself.
    pub fn has_altered_file(&self, population: &Population, item: &Item) -> Result<bool> {
        self.has_altered(population, item, false)
    }

    fn has_altered(&self, population: &Population, item: &Item, with_records: bool) -> Result<bool> {
        let of_run = |run: &Sealed<Run>| {
            let manifest = match self.get_of_run(run, &run.body.manifest) {
                Ok(bytes) => run.body.open_manifest(&bytes),
                failed => return is_damage(failed),
            };
            let Ok(manifest) = manifest else { return Ok(true) };
            let listed = if with_records { &manifest.records[..] } else { &[] };
            let records = self.requests().map(listed, |it| match self.get_of_run(run, &it.object) {
                Ok(bytes) => Ok(run.body.open_record(it, &bytes).is_err()),
                failed => is_damage(failed),
            });
            let files = manifest.attachments.iter().map(|it| is_damage(self.check_attachment(Some(run), it)));
            let files = files.chain([is_damage(self.get_of_run(run, &run.body.rules))]);
            Ok(files.chain(records).collect::<Result<Vec<_>>>()?.contains(&true))
        };
        let answers = population.follow_ups.iter().filter(|it| item.follow_ups.contains(&it.index));
        let attached = answers.filter_map(|it| it.body.attachment.as_ref());
        let all = population
            .runs_of(&item.runs)
            .map(of_run)
            .chain(attached.map(|it| is_damage(self.check_attachment(None, it))));
        Ok(all.collect::<Result<Vec<_>>>()?.contains(&true))
    }

    /// As [`Draw::counted`], with the replaced items that are altered too.
    pub fn counted<'p>(&self, draw: &Draw, population: &'p Population) -> Result<Vec<&'p Item>> {
        let mut items = draw.select(population)?;
        for item in draw.taken_out(population) {
            if item.deviation().is_some() || self.is_altered(population, item)? {
                items.push(item);
            }
        }
        Ok(items)
    }

    /// Everybody's samples. Who may see which is the caller's to decide.
    pub fn samples(&self) -> Result<Samples> {
        let (catalog, mut trails) = (self.catalog()?, self.trails()?);
        // A trail that was deleted whole shows only in the heads that pinned it.
        match catalog.last_pin(catalog.head.size).map(|index| self.heads(&catalog, index)) {
            Some(Ok(heads)) => trails.extend(heads.logs.iter().map(|pinned| pinned.log.clone())),
            None | Some(Err(Error::Damaged(_))) => {}
            Some(Err(error)) => return Err(error),
        }
        trails.sort();
        trails.dedup();
        trails.retain(|trail| matches!(trail, LogName::Trail(id) if id.split('-').next() == Some(LABEL)));
        let read = overlap::batches(self.store.is_remote()).map(&trails, |trail| self.trail(&catalog, trail));
        let mut samples = Samples::default();
        for (at, (trail, entries)) in trails.iter().zip(read).enumerate() {
            match entries {
                Ok(entries) => {
                    let before = samples.drawn.len();
                    samples.drawn.extend(entries.iter().filter_map(|entry| open(at, entry)));
                    if samples.drawn.len() - before < entries.len() {
                        samples.damage.get_or_insert(format!("a sample in {trail} is not what was sealed"));
                    }
                }
                Err(Error::Damaged(why)) => drop(samples.damage.get_or_insert(why)),
                Err(error) => return Err(error),
            }
        }
        samples.drawn.sort_by_key(|it| it.sample.drawn_at);
        // The same request twice in one second is one sample.
        let mut seen = std::collections::BTreeSet::new();
        samples.drawn.retain(|it| seen.insert((it.id.clone(), it.access.role)));
        Ok(samples)
    }
}
