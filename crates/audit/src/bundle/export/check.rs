//! Checking an export: each control on its own, and then that they are of one moment and are the reader's.

use std::collections::BTreeSet;

use rayon::prelude::*;
use tickmark_evidence::{
    ControlId, LogName,
    caution::{Caution, Caveats},
    checkpoint::Checkpoint,
    draw::check_seed,
    merkle::Head,
    verdict::{Doubt, require},
};

use super::{CONTROLS, Contents, Listed, PROOF, folder_of, runs_to_hold};
use crate::bundle::{
    Brought, CONTENTS, Files, UNSEALED,
    check::{compare, parse, parse_proof, vouch},
    choices::{compare_controls, compare_periods, compare_seeds, compare_sizes},
    objects::Objects,
    report::{Checked, Report, Tested},
    sign_offs,
    unzip::Result,
};

/// The catalog that a proof is of, and its size at the freeze.
type Moment = (Head, u64);

pub fn check(files: &mut Files, contents: Option<&[u8]>, brought: &Brought, mut report: Report) -> Result<Report> {
    let contents = parse::<Contents>(contents).and_then(|contents| {
        contents.sampling.iter().try_for_each(|it| check_seed(&it.seed)).map_err(|why| Doubt::Failed(why.0))?;
        require(!contents.controls.is_empty(), || "it lists no control".into()).map(|()| contents)
    });
    let Some(contents) = report.note("control", CONTENTS, contents) else { return Ok(report) };
    let seeds = Vec::from_iter(contents.sampling.iter().map(|it| it.seed.as_str()));
    compare_seeds(&seeds, CONTENTS, &brought.seeds, &mut report);
    compare_sizes(contents.sampling.as_ref().map(|it| it.size), brought, &mut report);
    compare_periods(&[contents.period], brought, &mut report);
    let (mut ids, mut parts) = (BTreeSet::new(), Vec::new());
    for listed in &contents.controls {
        if ids.insert(&listed.control_id) {
            parts.push((listed, files.split_off(&folder_of(&listed.control_id))));
        } else {
            report.fail("control", listed.control_id.as_str(), "the export lists it twice");
        }
    }
    compare_controls(&ids, &brought.controls, &mut report);

    let is_of =
        |held: &Checkpoint, id: &ControlId| held.origin.ends_with(&format!("/{}", LogName::Control(id.clone())));
    let check = |(listed, mut files): (&'_ Listed, Files)| {
        // A checkpoint of one control's log says nothing of the others.
        let mut own = brought.clone();
        own.against.retain(|held| is_of(held, &listed.control_id) || !ids.iter().any(|id| is_of(held, id)));
        Ok((listed.control_id.clone(), control(&mut files, &contents, listed, &own)?))
    };
    let checked = parts.into_par_iter().with_max_len(1).map(check).collect::<Result<Vec<_>>>()?;
    let latest = checked.iter().filter_map(|(_, (_, moment))| *moment).max_by_key(|(head, size)| (head.size, *size));
    let mut caveats = Vec::new();
    for (control_id, (mut own, moment)) in checked {
        if moment.is_some() && moment != latest {
            let why =
                "it is of another archive, history or moment than the export's other controls; export them all again";
            own.fail("history", control_id.as_str(), why);
        }
        caveats.push((control_id, std::mem::take(&mut own.caveats)));
        report.absorb(own);
    }
    report.caveats = Caveats::of_all(&caveats);
    if !report.is_trusted(brought) {
        sign_offs::distrust(&mut report);
        report.controls.iter_mut().filter(|it| it.state == "intact").for_each(|it| it.state = "unchecked");
        report.items.iter_mut().for_each(|it| it.authentic = it.authentic.filter(|is_sealed| !is_sealed));
    }
    let [readme, .., page] = UNSEALED;
    for path in files.unread().iter().filter(|path| ![readme, page].contains(&path.as_str())) {
        if path.to_ascii_lowercase().starts_with(CONTROLS) {
            report.fail("unexpected", path, "it lies among the controls, but the export lists no such control");
        } else {
            report.other_files.push(path.clone());
        }
    }
    let of_all = [Caution::of_seeds(seeds), Caution::of_unchecked_files(&report.other_files)];
    report.caveats.cautions.extend(of_all.into_iter().flatten());
    (report.period, report.sampling) = (Some(contents.period), contents.sampling);
    Ok(report)
}

/// `files` are those of its folder.
fn control(
    files: &mut Files,
    Contents { period, sampling, .. }: &Contents,
    listed: &Listed,
    brought: &Brought,
) -> Result<(Report, Option<Moment>)> {
    let (id, mut report) = (&listed.control_id, Report::default());
    let (folder, mut tested) = (folder_of(id), Tested::unproven(id));
    let proven = if let Some(why) = &listed.damaged {
        report.fail("damaged", id.as_str(), format!("the export holds no proof of it. The server says: {why}"));
        None
    } else {
        let proven = parse_proof(files.read(PROOF)?.as_deref(), brought.now).and_then(|proof| {
            let freeze = listed.freeze.ok_or_else(|| Doubt::Failed(format!("{CONTENTS} gives it no freeze")))?;
            let (population, catalog) =
                proof.verify_witnessed(id, *period, freeze, &brought.against, &brought.trust)?;
            let pinned = |index| proof.anchor.pinned(&catalog, &LogName::Control(id.clone()), index);
            let pinned = catalog.last_pin(freeze.catalog_size).map(pinned).transpose()?.flatten();
            require(pinned.is_none_or(|it| it.size <= freeze.head.size), || {
                "its freeze leaves out entries that the catalog had pinned by then".into()
            })?;
            Ok((population, catalog, proof))
        });
        report.note("population", &format!("{folder}{PROOF}"), proven)
    };
    let Some((population, catalog, proof)) = proven else {
        report.controls.push(tested);
        return Ok((report, None));
    };
    vouch(&proof, &population, &catalog, brought, &mut report);
    drop(proof);
    let drawn = sampling.as_ref().map_or(Ok(Vec::new()), |it| it.draw(&population));
    let drawn = drawn.map_err(|why| Doubt::Failed(format!("the draw cannot be repeated: {why}")));
    let sample = report.note("sample", id.as_str(), drawn).unwrap_or_default();
    compare(&sample, &listed.sample, id.as_str(), &mut report);

    let mut objects = Objects::new(files, &folder, &mut report, brought.now);
    for run in runs_to_hold(&population, &sample) {
        objects.check_run(run)?;
    }
    for follow_up in &population.follow_ups {
        objects.check_follow_up(follow_up)?;
    }
    for item in &sample {
        let authentic = objects.check(&population, item)?;
        objects.report.items.push(Checked::of(item, authentic, false));
    }
    for path in files.unread() {
        report.fail("unexpected", &format!("{folder}{path}"), "it is no part of this control's evidence");
    }
    tested.add(&population, &sample);
    report.controls.push(tested);
    report.caveats = population.caveats.unwrap_or_default();
    Ok((report, Some((catalog.head, population.freeze.catalog_size))))
}
