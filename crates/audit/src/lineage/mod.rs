//! Finding jobs and checks by what they read and made.
//!
//! The index only says where to look. A record counts once it has been opened through its control's log, within the
//! reader's scope, and says for itself what its row said.

mod hidden;
mod search;
mod walk;

use std::{collections::BTreeMap, sync::Mutex};

pub use search::Jobs;
use tickmark_archive::{
    index::{Query, Row},
    locked,
};
use tickmark_evidence::{
    lineage::{Activity, Graph},
    record::parse_id,
};
use walk::Walk;

use crate::{
    Control, Error, Reader, Result,
    search::{UNREAD, entries_of},
};

/// The records that hashes join to one.
pub struct Lineage {
    pub graph: Graph,
    /// Whether a larger size would show more.
    pub is_cut: bool,
    /// Why each record that may belong here could not be opened, by its id.
    pub unreadable: Vec<(String, String)>,
    pub damage: Option<String>,
}

impl Reader {
    /// Follows `size` inputs, `size` checks and, if asked, as many readers.
    pub fn lineage(&self, id: &str, size: usize, with_readers: bool) -> Result<Lineage> {
        let record = self.record(id)?;
        let (focus, finder) = (Activity::of(&record.open()?), Finder::new(self)?);
        let Walk { records, is_cut, .. } = Walk::around(&finder, focus, size, with_readers)?;
        let hidden = finder.hidden(&records)?;
        Ok(Lineage {
            graph: Graph::of(records),
            is_cut,
            unreadable: finder.unreadable(),
            damage: record.control.damage.or_else(|| finder.damage.clone()).or(hidden),
        })
    }
}

struct Finder<'a> {
    reader: &'a Reader,
    controls: Vec<Control<'a>>,
    /// Why a record in scope could not be opened, by its id.
    unreadable: Mutex<BTreeMap<String, String>>,
    /// What is wrong with a log in scope, which may hide a link.
    damage: Option<String>,
}

impl<'a> Finder<'a> {
    fn new(reader: &'a Reader) -> Result<Self> {
        let (mut controls, mut damage) = (Vec::new(), None);
        for (_, control) in reader.controls()? {
            match control {
                Ok(control) => controls.push(control),
                Err(error) => damage = Some(error.detail()),
            }
        }
        let (within, entries) =
            (controls.iter().map(|it| (it.id.clone(), it.allowed)).collect(), entries_of(&controls));
        reader.await_remote_index(&entries)?;
        let unread = reader.unread_row(&Query { within, entries, ..Query::default() })?;
        let unreadable = Mutex::new(unread.map(|row| (row.evidence_id, UNREAD.into())).into_iter().collect());
        Ok(Self { reader, controls, unreadable, damage })
    }

    fn unreadable(&self) -> Vec<(String, String)> {
        locked(&self.unreadable).clone().into_iter().collect()
    }

    fn is_unreadable(&self, row: &Row) -> bool {
        locked(&self.unreadable).contains_key(&row.evidence_id)
    }

    fn read(&self, row: &Row) -> Result<Activity> {
        let (id, _) = parse_id(&row.evidence_id).ok_or(Error::NotFound)?;
        let control = self.controls.iter().find(|it| it.id == id).ok_or(Error::NotFound)?;
        let (run, manifest) = control.manifest(row.entry_index)?;
        let listed = manifest.records.iter().find(|it| it.evidence_id == row.evidence_id).ok_or(Error::NotFound)?;
        Ok(Activity::of(&self.reader.open_record(&run, listed, control.archive().get(&listed.object)?)?))
    }

    /// The row's record, if it is in scope, can be read, and has what the query matched in the row.
    fn open(&self, row: &Row, query: &Query) -> Result<Option<Activity>> {
        let fits = |it: &Activity| {
            query.envelopes.is_none_or(|wanted| wanted == it.is_job)
                && query.result.is_none_or(|wanted| wanted == it.result)
                && query.matching.iter().all(|(field, values)| field.matches(it, values))
        };
        match self.read(row) {
            Ok(record) => Ok(Some(record).filter(fits)),
            Err(Error::NotFound) => Ok(None),
            Err(error) if error.is_passing() => Err(error),
            Err(error) => {
                locked(&self.unreadable).insert(row.evidence_id.clone(), error.detail());
                Ok(None)
            }
        }
    }
}
