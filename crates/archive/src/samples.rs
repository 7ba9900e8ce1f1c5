//! Samples are kept in the trail: each is the item of an event in a trail labelled `draws`.
//!
//! A team draws into trails of its own, so that it reads no other's. Earlier releases had teams share them.

use std::collections::BTreeSet;

use tickmark_evidence::{
    Digest, LogName,
    access::{Access, Credential, Role},
    action::Action,
    catalog::Catalog,
    draw::{Draw, Sample, Standing},
    entry::{Entry, Sealed},
    population::{Item, Population},
    run::Run,
};

use crate::{
    Archive, Error, Result, overlap,
    trail::{self, Mark, TrailWriter, label_of},
    vault::unless_damaged,
};

/// The label of the trails that hold samples, so that listing them reads no other.
pub const LABEL: &str = "draws";
pub const ACTION: &str = "draw";

/// Names those who see each other's samples, as [`Access::is_of_team`] has them.
pub(crate) fn team(role: Role, engagement: Option<&str>, subject: &str) -> String {
    let domain = subject.rsplit_once('@').map(|(_, domain)| domain.to_lowercase()).filter(|it| !it.is_empty());
    let (kind, name) = match (engagement, domain) {
        (Some(name), _) => ("engagement", name.into()),
        (_, Some(domain)) => ("domain", domain),
        _ => ("person", subject.to_ascii_lowercase()),
    };
    Digest::of(format!("{role}\n{kind}\n{name}")).short()
}

/// The label of the trails of her team.
pub fn label_for(who: &Credential) -> String {
    format!("{LABEL}-team-{}", team(who.role, who.engagement.as_deref(), &who.subject))
}

/// The team whose draws a trail holds, if it is one team's.
pub(crate) fn team_of(log: &LogName) -> Option<&str> {
    let LogName::Trail(id) = log else { return None };
    id.strip_prefix(LABEL)?.strip_prefix("-team-")?.split('-').next()
}

/// Whether a trail may hold any team's draws.
pub(crate) fn is_shared(log: &LogName) -> bool {
    label_of(log) == LABEL && team_of(log).is_none()
}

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

/// The sample is durable when this returns. `writer` has the label [`LABEL`], or that of its team.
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
        let catalog = self.catalog()?;
        let (stored, lost) = self.draws_trails(&catalog)?;
        self.samples_in(&Vec::from_iter(stored.union(&lost)), |trail| self.trail(&catalog, trail))
    }

    /// Those of her team, whatever her scope.
    pub fn team_samples(&self, who: &Credential) -> Result<Samples> {
        let (catalog, team) = (self.catalog()?, team(who.role, who.engagement.as_deref(), &who.subject));
        let (stored, lost) = self.draws_trails(&catalog)?;
        let mut trails = Vec::from_iter(stored.union(&lost).filter(|it| team_of(it).is_none_or(|it| it == team)));
        let has_shared = trails.iter().any(|it| is_shared(it));
        let index = if has_shared { self.last_trail_index(&catalog)? } else { None }.unwrap_or_default();
        let listed = unless_damaged(index.draws.get(&team).map_or(Ok(Vec::new()), |it| self.indexed(*it)))?;
        let (index, listed): (_, Vec<(LogName, Mark)>) = listed.map(|it| (index, it)).unwrap_or_default();
        let marks = |trail: &LogName| Vec::from_iter(listed.iter().filter(|it| it.0 == *trail).map(|it| it.1.clone()));
        let now = self.clock.now();
        trails
            .retain(|it| !is_shared(it) || lost.contains(*it) || !index.is_finished(it, now) || !marks(it).is_empty());
        let read = |trail: &LogName| match index.trails.get(trail).filter(|_| is_shared(trail)) {
            Some(known) if self.log(trail.clone()).newest_size()? == known.size => {
                unless_damaged(self.marked(trail, &marks(trail)))?.map_or_else(|| self.trail(&catalog, trail), Ok)
            }
            _ => self.trail(&catalog, trail),
        };
        let mut samples = self.samples_in(&trails, read)?;
        samples.drawn.retain(|it| it.access.is_of_team(who));
        Ok(samples)
    }

    /// Those that are stored, and those that were deleted whole, which show only in the heads that pinned them.
    fn draws_trails(&self, catalog: &Catalog) -> Result<(BTreeSet<LogName>, BTreeSet<LogName>)> {
        let stored = BTreeSet::from_iter(self.trails()?.into_iter().filter(|it| label_of(it) == LABEL));
        let heads = catalog.last_pin(catalog.head.size).map(|index| unless_damaged(self.heads(catalog, index)));
        let heads = heads.transpose()?.flatten().unwrap_or_default();
        let lost = heads.logs.iter().map(|it| &it.log).filter(|it| label_of(it) == LABEL && !stored.contains(*it));
        let lost = lost.cloned().collect();
        Ok((stored, lost))
    }

    fn samples_in(&self, trails: &[&LogName], read: impl Fn(&LogName) -> Result<Vec<Entry>> + Sync) -> Result<Samples> {
        let read = overlap::batches(self.store.is_remote()).map(trails, |trail| read(trail));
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
        let mut seen = BTreeSet::new();
        samples.drawn.retain(|it| seen.insert((it.id.clone(), it.access.role)));
        Ok(samples)
    }
}
