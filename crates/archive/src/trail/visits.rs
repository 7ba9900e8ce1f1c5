//! One auditor's events. They are copied to pages of her own as heads first pin them, with their proof under those heads.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    Digest, LogName, Time,
    access::{Access, Credential},
    entry::Entry,
    heads::{HeadOpening, Pinned},
};

use super::{
    Event, Opened,
    index::Index,
    pinned::{Place, TrailProof, TrailsProof},
    tree::{Piece, Sparse},
};
use crate::{Result, Wanted, frozen::Frozen, overlap, samples, vault::unless_damaged};

const EVENTS_ON_A_PAGE: usize = 100;

/// Names her in an index.
pub(super) fn visitor(subject: &str, engagement: Option<&str>) -> String {
    Digest::of(format!("{}\n{}", subject.to_ascii_lowercase(), engagement.unwrap_or_default())).short()
}

/// Some of her events in one trail.
#[derive(Serialize, Deserialize)]
pub(super) struct Page {
    log: LogName,
    /// The root of the heads that pin them, and the trail's place there.
    heads: Digest,
    place: HeadOpening,
    leaves: Vec<Piece>,
    entries: Vec<(u64, Entry)>,
    newest: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listed {
    page: Digest,
    events: usize,
    newest: Time,
}

impl Page {
    pub fn all(log: &LogName, tree: &Sparse, heads: Digest, place: &HeadOpening, events: &[Opened]) -> Vec<Self> {
        let size = place.pinned.as_ref().map_or(0, |it| it.head.size);
        let page = |events: &[Opened]| Self {
            log: log.clone(),
            heads,
            place: place.clone(),
            leaves: tree.pieces(size, &events.iter().map(|it| it.index).collect(), &BTreeSet::new()),
            entries: events.iter().map(|it| (it.index, it.entry.clone())).collect(),
            newest: events.iter().map(|it| it.access.at).fold(Time::MIN, Time::max),
        };
        events.chunks(EVENTS_ON_A_PAGE).map(page).collect()
    }

    pub fn listed(&self, page: Digest) -> Listed {
        Listed { page, events: self.entries.len(), newest: self.newest }
    }
}

/// A run of her events.
#[derive(Default)]
pub struct Visits {
    /// Each with whether its trail is as sealed.
    pages: Vec<(Page, bool)>,
    /// Newest first, each with its place among the pages.
    events: Vec<(usize, Opened)>,
    pub has_more: bool,
    /// Why some may be missing.
    pub damage: Vec<String>,
}

impl Visits {
    fn add(&mut self, pages: impl IntoIterator<Item = Page>, is_whole: bool, keeps: &dyn Fn(&Access) -> bool) {
        for mut page in pages {
            let (at, entries) = (self.pages.len(), std::mem::take(&mut page.entries));
            let events = entries.into_iter().filter_map(|(index, entry)| Opened::of(index, entry));
            self.events.extend(events.filter(|it| keeps(&it.access)).map(|it| (at, it)));
            self.pages.push((page, is_whole));
        }
        let pages = &self.pages;
        self.events.sort_by_key(|(page, it)| Reverse((it.access.at, &pages[*page].0.log, it.index)));
        // A trail that was indexed anew is on two pages.
        self.events.dedup_by_key(|(page, it)| (&pages[*page].0.log, it.index));
    }

    /// Newest first.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        self.events.iter().map(|(page, it)| it.event(self.pages[*page].1))
    }
}

impl Frozen<'_> {
    /// Those of an auditor's events that `keeps` picks: `count` of them, after the newest `skipped`.
    pub fn visits(
        &self,
        who: &Credential,
        keeps: &dyn Fn(&Access) -> bool,
        skipped: usize,
        count: usize,
    ) -> Result<Visits> {
        let end = skipped.saturating_add(count);
        let mut visits = match unless_damaged(self.newest_visits(&*self.index()?, who, keeps, end))? {
            Some(visits) => visits,
            None => self.newest_visits(&Index::default(), who, keeps, end)?,
        };
        visits.has_more = visits.events.len() > end;
        visits.events = visits.events.into_iter().skip(skipped).take(count).collect();
        Ok(visits)
    }

    /// More than `count`, if she has as many.
    fn newest_visits(
        &self,
        index: &Index,
        who: &Credential,
        keeps: &dyn Fn(&Access) -> bool,
        count: usize,
    ) -> Result<Visits> {
        let (archive, engagement) = (self.archive, who.engagement.as_deref());
        let (mut unindexed, team) = (self.unindexed(index)?, samples::team(who.role, engagement, &who.subject));
        unindexed.retain(|it| samples::team_of(&it.log).is_none_or(|it| it == team));
        let trails = overlap::batches(archive.is_remote()).try_map(&unindexed, |it: &&Pinned| self.whole(it))?;
        let mut visits = Visits { damage: self.damage(&trails), ..Visits::default() };
        for mut trail in trails {
            trail.events.retain(|it| keeps(&it.access));
            if !trail.events.is_empty() {
                let place = archive.hashed_heads(&self.catalog, self.pin)?.open(&trail.log);
                let pages = Page::all(&trail.log, &trail.tree, self.heads.root, &place, &trail.events);
                visits.add(pages, trail.damage.is_none(), keeps);
            }
        }

        let listed = index.visits.get(&visitor(&who.subject, engagement));
        let mut unread: Vec<Listed> = listed.map(|it| archive.indexed(*it)).transpose()?.unwrap_or_default();
        unread.sort_by_key(|it| it.newest);
        while let Some(newest) = unread.last().map(|it| it.newest) {
            // No page that is yet unread can hold an event before these.
            let mut sure = visits.events.partition_point(|(_, it)| newest < it.access.at);
            let mut next = Vec::new();
            while sure <= count
                && let Some(listed) = unread.pop()
            {
                sure += listed.events;
                next.push(listed.page);
            }
            if next.is_empty() {
                break;
            }
            let mut pages: Vec<Page> = archive.requests().try_map(&next, |page| archive.indexed(*page))?;
            pages.retain(|page| unindexed.iter().all(|it| it.log != page.log));
            visits.add(pages, true, keeps);
        }
        Ok(visits)
    }

    /// That heads pin each of these events, with its item, and that no `held` heads pinned another in its place.
    pub fn proof_of(&self, Visits { pages, events, .. }: Visits, held: &Wanted) -> Result<TrailsProof> {
        let (held, mut trails) = (self.catalog.last_pins(held), Vec::new());
        let mut pins = held.clone();
        for (at, (Page { log, heads, place, mut leaves, .. }, is_whole)) in pages.into_iter().enumerate() {
            let events = Vec::from_iter(events.iter().filter(|(page, _)| *page == at).map(|(_, it)| it));
            let Some(pinned) = place.pinned.clone().filter(|_| !events.is_empty()) else { continue };
            let pin = self.catalog.pins.iter().find(|(_, it)| it.is_some_and(|it| it.root == heads));
            let pin = pin.map_or(self.pin, |(index, _)| *index);
            pins.insert(pin);
            let mut earlier = BTreeMap::new();
            for index in held.range(..pin) {
                let heads = unless_damaged(self.archive.hashed_heads(&self.catalog, *index))?;
                earlier.extend(heads.map(|heads| (*index, heads.open(&log))));
            }
            // Events are on a page of the heads that first pinned them, unless the index is lost or was made anew.
            let shown = BTreeSet::from_iter(events.iter().map(|it| it.index));
            let sizes = earlier.values().filter_map(|it| Some(it.pinned.as_ref()?.head.size));
            let cuts = BTreeSet::from_iter(sizes.filter(|size| shown.first() < Some(size) && *size < pinned.head.size));
            if !cuts.is_empty() {
                leaves = self.whole(&pinned)?.tree.pieces(pinned.head.size, &shown, &cuts);
            }
            trails.push(TrailProof {
                place: Some(Place { pin, opening: place, earlier }),
                leaves,
                opened: events.iter().map(|it| (it.index, it.entry.opening.clone())).collect(),
                items: events.iter().filter_map(|it| Some((it.index, it.event(is_whole).item?.clone()))).collect(),
                ..TrailProof::closed(log, pinned.head)
            });
        }
        Ok(TrailsProof { trails, ..self.proof(pins) })
    }
}
