//! Samples are kept in the trail: each is the item of an event in a trail labelled `draws`.

use rayon::prelude::*;
use tickmark_evidence::{
    Digest, LogName,
    access::{Access, Role},
    catalog::Catalog,
    draw::Sample,
    entry::Entry,
};

use crate::{
    Archive, Error, Result,
    trail::{self, TrailWriter},
};

/// The label of the trails that hold samples, so that listing them reads no other.
pub const LABEL: &str = "draws";
pub const ACTION: &str = "draw";

pub struct Drawn {
    pub id: String,
    pub access: Access,
    pub sample: Sample,
}

#[derive(Default)]
pub struct Samples {
    /// Oldest first.
    pub drawn: Vec<Drawn>,
    /// The first reason why some may be missing.
    pub damage: Option<String>,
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

fn open(entry: &Entry) -> Option<Drawn> {
    let access = entry.open::<Access>(0).ok()?.body;
    let item = entry.item.as_ref().filter(|item| item.digest() == access.item)?;
    let sample: Sample = serde_json::from_str(&item.body).ok()?;
    Some(Drawn { id: sample.id(), access, sample })
}

impl Archive {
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
        let read: Vec<_> = trails.par_iter().map(|trail| self.trail(&catalog, trail)).collect();
        let mut samples = Samples::default();
        for (trail, entries) in trails.iter().zip(read) {
            match entries {
                Ok(entries) => {
                    let before = samples.drawn.len();
                    samples.drawn.extend(entries.iter().filter_map(open));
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
