//! Looks for an envelope's record in the controls' logs. The index has no part in it.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};
use tickmark_archive::Archive;
use tickmark_engines::envelope::{FIELDS, RULE_ID};
use tickmark_evidence::{
    ControlId, LogName, Time,
    record::{CheckResult, Record},
    run::Run,
    time::Window,
};

#[derive(Serialize)]
pub struct Logged {
    pub control_id: ControlId,
    pub evidence_id: String,
    pub entry: u64,
    pub sealed_at: Time,
}

#[derive(Default)]
pub struct Search {
    pub found: Vec<Logged>,
    /// Records of the same job, run and output name that have another output hash.
    pub others: Vec<String>,
    /// Why a log may hold it after all.
    pub doubts: Vec<String>,
}

/// The envelope, as its record would hold it.
pub struct Wanted<'a> {
    pub observed: &'a Map<String, Value>,
    pub time: Time,
    pub name: Option<&'a String>,
}

impl Wanted<'_> {
    fn agrees(&self, record: &Record, names: &[&str]) -> bool {
        // An address in an older record was cleaned less.
        let sealed = |name: &str| record.observed_values.get(name).cloned().map(tickmark_engines::cleaned_again);
        names.iter().all(|name| sealed(name).as_ref() == self.observed.get(*name))
    }

    /// A facet gives no file's hash, and may list no inputs: `input_hash` then stands for them.
    fn is(&self, record: &Record) -> bool {
        let member = |name: &str| record.observed_values.get(name).unwrap_or(&Value::Null);
        let is_unlisted = member("inputs").as_array().is_some_and(|it| it.len() == 1 && it[0]["name"].is_null());
        let is_facet = member("file_hash").is_null();
        record.result == CheckResult::Pass
            && self.agrees(record, &FIELDS)
            && (is_facet || self.agrees(record, &["file_hash"]))
            && (is_facet && is_unlisted || self.agrees(record, &["inputs"]))
    }

    fn is_contradicted_by(&self, record: &Record) -> bool {
        (record.result, record.input_state.dataset_fqn.as_ref()) == (CheckResult::Pass, self.name)
            && self.agrees(record, &["job_id", "run_id"])
            && !self.agrees(record, &["output_hash"])
    }

    pub fn search(&self, archive: &Archive) -> Result<Search> {
        let mut controls = archive.controls(&*archive.catalog()?)?;
        // It lies at its own time, unless `--for` named a slot or it came in an event. That spares reading other logs whole.
        let near = self.search_logs(archive, &controls, Window { start: self.time, end: self.time.plus(1) });
        if !near.found.is_empty() {
            controls = near.found.into_iter().map(|it| it.control_id).collect();
        }
        Ok(self.search_logs(archive, &controls, Window::ALL))
    }

    fn search_logs(&self, archive: &Archive, controls: &BTreeSet<ControlId>, window: Window) -> Search {
        let search_one = |control: &ControlId| {
            let mut search = Search::default();
            let searched = self.search_log(archive, control, window, &mut search);
            search.doubts.extend(searched.err().map(|error| format!("{error:#}")));
            search
        };
        let mut all = Search::default();
        for Search { found, others, doubts } in controls.par_iter().map(search_one).collect::<Vec<_>>() {
            all.found.extend(found);
            all.others.extend(others);
            all.doubts.extend(doubts);
        }
        all
    }

    fn search_log(&self, archive: &Archive, control: &ControlId, window: Window, search: &mut Search) -> Result<()> {
        let Some(view) = archive.signed(&LogName::Control(control.clone()))? else { return Ok(()) };
        let listing = view.log.concerning::<Run>(window)?;
        search.doubts.extend(listing.damage);
        let is = |name: &str, text: &str| self.observed.get(name).is_some_and(|value| value == text);
        let may_hold = |run: &Run| run.time == self.time && run.engine == RULE_ID || is("run_id", &run.run_id);
        for index in listing.bodies.iter().filter(|it| may_hold(&it.body)).map(|it| it.index) {
            // A listing with damage holds entries that the tree may not.
            let sealed = view.log.body::<Run>(index)?;
            let run = &sealed.body;
            for listed in run.open_manifest(&archive.get_sealed(&run.manifest)?)?.records {
                let record = run.open_record(&listed, &archive.get_sealed(&listed.object)?)?;
                if record.rule.rule_id == RULE_ID && self.is(&record) {
                    let (control_id, evidence_id) = (control.clone(), listed.evidence_id);
                    search.found.push(Logged { control_id, evidence_id, entry: index, sealed_at: sealed.sealed_at });
                } else if record.rule.rule_id == RULE_ID && self.is_contradicted_by(&record) {
                    search.others.push(listed.evidence_id);
                }
            }
        }
        Ok(())
    }
}
