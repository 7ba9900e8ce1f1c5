//! Finding jobs and checks by what they read and made.
//!
//! The index only says where to look. A record counts once it has been opened through its control's log, within the
//! caller's scope, and says for itself what its row said.

mod hidden;
mod walk;

use std::{collections::BTreeMap, sync::Mutex};

use tickmark_archive::{
    index::{Field, Query, Row},
    locked,
};
use tickmark_evidence::{Digest, entry::Sealed, lineage::Activity, record::parse_id, run::Run};
pub use walk::Walk;

use super::{Call, Control, Problem, Result, pages::evidence::open_record};

/// A dropped file has two.
const MAX_HASHES: usize = 16;

fn hashes(list: &str) -> Result<Vec<String>> {
    let one = |text: &str| {
        let digest = text.trim().to_ascii_lowercase().trim_start_matches("sha256:").parse::<Digest>();
        let refuse = |_| Problem::bad(format!("{text:?} is not a hash; write sha256: and all 64 hex digits"));
        digest.map(|digest| format!("sha256:{digest}")).map_err(refuse)
    };
    if list.split(',').count() > MAX_HASHES {
        return Err(Problem::bad(format!("search for at most {MAX_HASHES} hashes at once")));
    }
    list.split(',').map(one).collect()
}

impl Call<'_> {
    pub fn activity(&self, run: &Sealed<Run>, evidence_id: &str) -> Result<Activity> {
        let listed = self.manifest(run)?.records.into_iter().find(|it| it.evidence_id == evidence_id);
        let listed = listed.ok_or_else(Problem::not_found)?;
        Ok(Activity::of(&open_record(self, run, &listed, self.portal.archive.get(&listed.object)?)?))
    }

    pub fn lineage_filters(&self) -> Result<Vec<(Field, Vec<String>)>> {
        let mut filters = Vec::new();
        for (name, field) in [("hash", Field::Hash), ("input_hash", Field::Input), ("output_hash", Field::Output)] {
            filters.extend(self.request.param(name).map(hashes).transpose()?.map(|values| (field, values)));
        }
        for (name, field) in [
            ("job", Field::Job),
            ("envelope_time", Field::Time),
            ("prompt_version", Field::PromptVersion),
            ("parent", Field::Parent),
        ] {
            filters.extend(self.request.param(name).map(|value| (field, vec![value.into()])));
        }
        Ok(filters)
    }
}

pub struct Finder<'a> {
    call: &'a Call<'a>,
    pub controls: Vec<Control<'a>>,
    /// Why a record in scope could not be opened, by its id.
    unreadable: Mutex<BTreeMap<String, String>>,
    /// What is wrong with a log in scope, which may hide a link.
    pub damage: Option<String>,
}

impl<'a> Finder<'a> {
    pub fn new(call: &'a Call<'a>) -> Result<Self> {
        let (mut controls, mut damage) = (Vec::new(), None);
        for (_, control) in call.controls()? {
            match control {
                Ok(control) => controls.push(control),
                Err(problem) => damage = Some(problem.detail),
            }
        }
        call.await_remote_index(&super::indexing::entries_of(&controls))?;
        Ok(Self { call, controls, unreadable: Mutex::default(), damage })
    }

    pub fn unreadable(&self) -> Vec<(String, String)> {
        locked(&self.unreadable).clone().into_iter().collect()
    }

    fn is_unreadable(&self, row: &Row) -> bool {
        locked(&self.unreadable).contains_key(&row.evidence_id)
    }

    fn read(&self, row: &Row) -> Result<Activity> {
        let (id, _) = parse_id(&row.evidence_id).ok_or_else(Problem::not_found)?;
        let control = self.controls.iter().find(|it| it.id == id).ok_or_else(Problem::not_found)?;
        self.call.activity(&control.run(row.entry_index)?, &row.evidence_id)
    }

    /// The row's record, if it is in scope, can be read, and has what the query matched in the row.
    pub fn open(&self, row: &Row, query: &Query) -> Result<Option<Activity>> {
        let fits = |it: &Activity| {
            query.envelopes.is_none_or(|wanted| wanted == it.is_job)
                && query.result.is_none_or(|wanted| wanted == it.result)
                && query.matching.iter().all(|(field, values)| field.matches(it, values))
        };
        match self.read(row) {
            Ok(record) => Ok(Some(record).filter(fits)),
            Err(problem) if problem.status.is_server_error() => Err(problem),
            Err(problem) => {
                if problem.status != Problem::not_found().status {
                    locked(&self.unreadable).insert(row.evidence_id.clone(), problem.detail);
                }
                Ok(None)
            }
        }
    }
}
