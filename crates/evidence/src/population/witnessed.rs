//! What the reader's witnesses confirm of one log, and by when.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Item, Population, history::History};
use crate::{
    Time,
    catalog::Catalog,
    caution::{Caution, Kind},
    entry::{Body, Leaf, Sealed},
    merkle::{Tree, leaf_hash},
    proof::Leaves,
    time::{DAY, HOUR},
    verdict::{Doubt, require},
    witness::{Cosignatures, Cosigned, Policy, Refusal, Trust},
};

/// Heads are sealed hourly, and at least daily. What waited longer for a witness may have been made up meanwhile.
const LONG_AFTER: i64 = DAY;
/// An idle archive gets heads once a day, and the newest may not be cosigned yet.
const STALE_AFTER: i64 = 2 * DAY;
/// A witness's clock may be behind the company's.
const ALLOWANCE: i64 = HOUR;

/// It existed at that time, by the word of these witnesses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Witnessed {
    pub at: Time,
    pub by: Vec<String>,
}

/// Heads that her quorum has cosigned.
struct Confirmed {
    /// Of the log.
    size: u64,
    /// The time up to which they show the whole log.
    reached: Time,
    witnessed: Witnessed,
}

pub(super) struct Testimony {
    /// In the catalog's order, so that sizes and times only grow.
    confirmed: Vec<Confirmed>,
    /// Her witnesses' standing refusals, and a name that she did not pin.
    warnings: Vec<Caution>,
}

/// A checkpoint of this catalog that some of her witnesses cosigned.
struct Note {
    size: u64,
    times: Cosignatures,
}

fn open<B: Body>(catalog: &Leaves, index: u64) -> Result<Sealed<B>, Doubt> {
    let leaf = Leaf::parse(catalog.leaves[index as usize].as_deref().unwrap_or_default());
    let sealed = leaf.and_then(|leaf| leaf.open(index, catalog.opened.get(&index)));
    sealed.map_err(|doubt| doubt.about(format!("catalog entry {index}")))
}

/// Smallest first.
fn notes(policy: &Policy, catalog: &Catalog, leaves: &Leaves) -> Result<Vec<Note>, Doubt> {
    let (mut notes, mut tree) = (Vec::new(), Tree::default());
    let (origin, mut rest) = (catalog.origin(&crate::LogName::Catalog), leaves.leaves.iter().flatten());
    let opened = catalog.witnessing.cosigned.iter().filter(|index| leaves.opened.contains_key(index));
    let cosigned: Vec<_> = opened.map(|index| open::<Cosigned>(leaves, *index)).try_collect()?;
    for Sealed { index, body: Cosigned { checkpoint }, .. } in
        cosigned.iter().sorted_by_key(|it| it.body.checkpoint.head.size)
    {
        let about = |doubt: Doubt| doubt.about(format!("catalog entry {index}"));
        let (times, size) = (policy.cosignatures(checkpoint).map_err(about)?, checkpoint.head.size);
        let Some(first) = times.iter().position(Option::is_some) else { continue };
        rest.by_ref().take((size - tree.size()) as usize).for_each(|leaf| tree.push(leaf_hash(leaf)));
        let is_ours = checkpoint.origin == origin && checkpoint.head == tree.head();
        require(is_ours, || format!("{} cosigned another history", policy.keys()[first].name())).map_err(about)?;
        notes.push(Note { size, times });
    }
    Ok(notes)
}

fn caution(kind: Kind, detail: String) -> Option<Caution> {
    Caution::of(kind, 1, |_| detail)
}

impl Testimony {
    /// `None` if she has pinned no witness. Withheld cosignatures only make it later, or less; a withheld refusal fails.
    pub fn read(trust: &Trust, catalog: &Catalog, leaves: &Leaves, history: &History) -> Result<Option<Self>, Doubt> {
        let Some(policy) = &trust.witnesses else { return Ok(None) };
        let notes = notes(policy, catalog, leaves)?;
        let (mut larger, mut earliest) = (notes.iter().rev().peekable(), vec![None; policy.keys().len()]);
        let mut confirmed = Vec::new();
        for (index, size) in history.sizes.iter().rev().filter(|_| trust.check_name(catalog).is_ok()) {
            for note in larger.peeking_take_while(|note| *index < note.size) {
                earliest = earliest.iter().zip(&note.times).map(|(a, b)| a.iter().chain(b).min().copied()).collect();
            }
            let (Some(at), Some(heads)) = (policy.quorum_at(&earliest), catalog.heads_at(*index)) else { continue };
            let by = policy.keys().iter().zip(&earliest).filter(|(_, time)| time.is_some_and(|time| time <= at));
            let witnessed = Witnessed { at, by: by.map(|(key, _)| key.name().to_owned()).unique().collect() };
            confirmed.push(Confirmed { size: *size, reached: heads.at.min(at.plus(ALLOWANCE)), witnessed });
        }
        confirmed.reverse();
        (1..confirmed.len()).for_each(|n| confirmed[n].reached = confirmed[n].reached.max(confirmed[n - 1].reached));

        let refusals: Vec<_> =
            catalog.witnessing.refusals.iter().map(|index| open::<Refusal>(leaves, *index)).try_collect()?;
        let refused = policy.keys().iter().enumerate().filter_map(|(place, key)| {
            let refusal = refusals.iter().rfind(|it| it.body.witness.is_same(key))?;
            let (name, time) = (key.name(), refusal.sealed_at);
            let detail = format!("The witness {name} refused this archive at {time}, as it has seen another history.");
            // Not by the note's own entry, as an old cosignature can be sealed again.
            let stands = !notes.iter().any(|note| refusal.index < note.size && note.times[place].is_some());
            caution(Kind::Unwitnessed, detail).filter(|_| stands)
        });
        let unnamed = format!(
            "You gave no name for the archive, and a second name would get a second history; see that yours is {}.",
            catalog.archive()
        );
        let unnamed = caution(Kind::ArchiveName, unnamed).filter(|_| trust.archives.is_empty());
        Ok(Some(Self { confirmed, warnings: refused.chain(unnamed).collect() }))
    }

    fn holding(&self, entry: u64) -> usize {
        self.confirmed.partition_point(|it| it.size <= entry)
    }

    /// That a slot has no run is witnessed only once its time is up.
    pub fn of(&self, item: &Item) -> Option<Witnessed> {
        let sealed = self.holding(item.runs.iter().copied().fold(item.definition, u64::max));
        let settled = self.confirmed.partition_point(|it| item.runs.is_empty() && it.reached <= item.deadline);
        self.confirmed.get(sealed.max(settled)).map(|it| it.witnessed.clone())
    }

    pub fn covers(&self, item: &Item) -> bool {
        let size = self.confirmed.last().map_or(0, |it| it.size);
        item.witnessed.is_some() && item.follow_ups.iter().chain(&item.corrections).all(|entry| *entry < size)
    }

    pub fn came_late(&self, item: &Item, leaves: &[&Leaf]) -> bool {
        item.runs.iter().chain(&item.follow_ups).any(|entry| {
            let both = self.confirmed.get(self.holding(*entry)).zip(leaves.get(*entry as usize));
            both.is_some_and(|(first, leaf)| leaf.sealed_at.plus(LONG_AFTER) < first.witnessed.at)
        })
    }

    /// An archive that was put back from a backup keeps its old cosignatures, and loses what came after.
    pub fn cautions(&self, Population { sealed_by, window, .. }: &Population) -> impl Iterator<Item = Caution> {
        let short = match self.confirmed.last().map(|it| it.reached) {
            None => Some("Your witnesses have confirmed nothing of this period.".into()),
            Some(time) => (time < *sealed_by && (time <= window.end || time.plus(STALE_AFTER) < *sealed_by)).then(|| {
                format!("Your witnesses confirm the archive only up to {time}, so entries sealed since could have been taken out.")
            }),
        };
        short.and_then(|detail| caution(Kind::Unwitnessed, detail)).into_iter().chain(self.warnings.clone())
    }

    pub fn note(&self) -> Option<String> {
        let Confirmed { reached, witnessed: Witnessed { at, by }, .. } = self.confirmed.last()?;
        Some(format!("The archive as of {reached} existed by {at}, witnessed by {}.", by.join(", ")))
    }
}
