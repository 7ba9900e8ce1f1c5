//! Checking a bundle: the key, each population, the draw, the listing and every object.

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroU32,
};

use serde::de::DeserializeOwned;
use tickmark_archive::retention::past_date;
use tickmark_evidence::{
    ControlId, Digest, LogName, Time,
    catalog::Catalog,
    caution::Caution,
    checkpoint::Checkpoint,
    correction::Correction,
    draw::Sample,
    entry::{Leaf, Sealed},
    period::Period,
    population::{Item, Population, PopulationProof},
    proof::Found,
    retention::expired,
    run::Run,
    verdict::{Doubt, require},
    witness::Trust,
};

use super::{
    CONTENTS, Contents, EVIDENCE, FORMAT, Files, LISTING, SAMPLE, SampleSize, UNSEALED,
    choices::{compare_controls, compare_periods, compare_seeds, compare_sizes},
    export, listing,
    objects::Objects,
    proof_path,
    report::{Checked, Proven, Report, Tested},
    sign_offs,
    unzip::{Result, Unreadable},
};

/// A missing rule set has expired once all its runs have. Their dates are unproven here, but the proof fails on a false
/// one before it asks for any rule set.
pub(super) fn parse_proof(bytes: Option<&[u8]>, now: Time) -> Result<PopulationProof, Doubt> {
    let mut proof = parse::<PopulationProof>(bytes)?;
    if !proof.rule_sets.values().any(|found| *found == Found::Missing) {
        return Ok(proof);
    }
    let runs = proof.log.opened.iter().filter_map(|(&index, opening)| {
        let leaf = Leaf::parse(proof.log.leaves.get(index as usize)?.as_deref()?).ok()?;
        let sealed_at = leaf.sealed_at;
        let own = opening.open::<Run>(&leaf).ok().map(|body| Sealed { index, sealed_at, body });
        own.or_else(|| Sealed { index, sealed_at, body: opening.open::<Correction>(&leaf).ok()? }.received())
    });
    let mut dates = HashMap::new();
    for run in runs {
        let date = past_date(&run, now);
        let last = dates.entry(run.body.rules.sha256).or_insert(date);
        *last = last.zip(date).map(|(a, b)| a.max(b));
    }
    for (digest, found) in proof.rule_sets.iter_mut().filter(|(_, found)| **found == Found::Missing) {
        if let Some(Some(until)) = dates.get(digest) {
            *found = Found::Unavailable(expired(*until));
        }
    }
    Ok(proof)
}

pub(super) fn parse<T: DeserializeOwned>(bytes: Option<&[u8]>) -> Result<T, Doubt> {
    let bytes = bytes.ok_or_else(|| Doubt::Failed("it is missing from the bundle".into()))?;
    serde_json::from_slice(bytes).map_err(|cause| Doubt::Failed(format!("it is malformed: {cause}")))
}

/// What the reader has from elsewhere than the bundle.
#[derive(Clone)]
pub struct Brought {
    pub trust: Trust,
    pub against: Vec<Checkpoint>,
    pub provider_keys: Vec<String>,
    /// One for each draw that she seeded.
    pub seeds: Vec<String>,
    /// Those that she tests; with none, the bundle says which.
    pub controls: Vec<ControlId>,
    pub period: Option<Period>,
    /// Of the sample.
    pub size: Option<SampleSize>,
    /// By her own clock, which says what may have expired.
    pub now: Time,
}

/// An error means that the ZIP cannot be read.
pub fn check(files: &mut Files, brought: &Brought) -> Result<Report> {
    let contents = files.read(CONTENTS)?;
    let format = parse::<serde_json::Value>(contents.as_deref()).ok().and_then(|it| it["tickmark_bundle"].as_u64());
    let mut report = match format {
        Some(format @ (FORMAT | export::FORMAT)) => Report { format, ..Report::default() },
        Some(format @ 3..) => {
            return Err(Unreadable(format!("it is a bundle of format {format}; use a newer release")));
        }
        _ => return Err(Unreadable(format!("its {CONTENTS} is not a bundle's; download the bundle again"))),
    };
    if brought.trust.key.is_none() {
        let why = "only the bundle itself vouches for its key, and anyone can sign a bundle with a key of their own; \
                   get the company's key or its fingerprint another way, and give it with --key";
        report.note::<()>("key", "the key", Err(Doubt::Unchecked(why.into())));
    }
    let check = if report.format == FORMAT { check_sample } else { export::check };
    check(files, contents.as_deref(), brought, report)
}

fn check_sample(files: &mut Files, contents: Option<&[u8]>, brought: &Brought, mut report: Report) -> Result<Report> {
    let contents: Option<Contents> = report.note("sample", CONTENTS, parse(contents));
    let text = files.read(SAMPLE)?;
    let sample = parse::<Sample>(text.as_deref()).and_then(|sample| {
        sample.objective.check().map_err(|why| Doubt::Failed(why.0))?;
        require(!sample.draws.is_empty(), || "it has no draw".into()).map(|()| sample)
    });
    let (Some(sample), Some(contents)) = (report.note("sample", SAMPLE, sample), contents) else { return Ok(report) };
    let id = Digest::of(text.unwrap_or_default()).short();
    if id != contents.sample_id || sample.draws.len() != contents.items.len() {
        report.fail(
            "sample",
            SAMPLE,
            format!("it is not the sample {} that the bundle was made for", contents.sample_id),
        );
    }
    compare_seeds(&Vec::from_iter(sample.seeds()), SAMPLE, &brought.seeds, &mut report);
    compare_controls(&[&sample.control_id].into(), &brought.controls, &mut report);
    compare_periods(&Vec::from_iter(sample.draws.iter().map(|it| it.period)), brought, &mut report);

    let populations = prove(files, &sample, brought, &mut report)?;
    report.caveats = sample.caveats(populations.iter().flatten());
    let is_trusted = report.is_trusted(brought);
    if !is_trusted {
        sign_offs::distrust(&mut report);
    }
    let mut tested = Tested::unproven(&sample.control_id);
    let (mut objects, mut is_whole) = (Objects::new(files, "", &mut report, brought.now), true);
    for (n, (draw, population)) in sample.draws.iter().zip(&populations).enumerate() {
        let selected = population.as_ref().and_then(|population| {
            let selected =
                draw.select(population).map_err(|why| Doubt::Failed(format!("the draw cannot be repeated: {why}")));
            Some((population, objects.report.note("sample", SAMPLE, selected)?))
        });
        let Some((population, selected)) = selected else {
            is_whole = false;
            continue;
        };
        compare(&selected, contents.items.get(n).map_or(&[], Vec::as_slice), CONTENTS, objects.report);
        tested.add(population, &selected);
        for item in selected.into_iter().chain(draw.taken_out(population)) {
            let replaced = draw.has_replaced(item);
            let checked = if !replaced || objects.holds(item) { objects.check(population, item)? } else { None };
            let checked = Checked::of(item, checked.filter(|is_sealed| is_trusted || !is_sealed), replaced);
            if !replaced || checked.deviation.is_some() {
                objects.report.items.push(checked);
            }
        }
    }
    let [_, workbook, summary, _] = UNSEALED;
    let mut unproven =
        Vec::from_iter([workbook, summary].map(String::from).into_iter().filter(|it| files.size(it).is_some()));
    if let Some(populations) = populations.into_iter().collect::<Option<Vec<_>>>() {
        let mut seen = HashSet::new();
        match files.read(LISTING)? {
            _ if !populations.iter().flat_map(|it| &it.items).all(|item| seen.insert(&item.id)) => {
                report.fail("sample", SAMPLE, "the periods of its draws overlap");
            }
            Some(bytes) => {
                let has_more = listing::check(&bytes, &populations, &mut report);
                unproven.extend(has_more.then(|| format!("{LISTING} (its added columns)")));
            }
            None => report.fail("listing", LISTING, "it is missing from the bundle"),
        }
    }
    for path in files.unread().iter().filter(|path| is_whole && !UNSEALED.contains(&path.as_str())) {
        if path.to_ascii_lowercase().starts_with(EVIDENCE) {
            report.fail("unexpected", path, "it lies among the evidence, but no sampled item names it");
        } else {
            report.other_files.push(path.clone());
        }
    }
    report.other_files.sort();
    report.caveats.cautions.extend(Caution::of_unchecked_files(&[unproven, report.other_files.clone()].concat()));
    let size = u32::try_from(tested.sample.len()).ok().and_then(NonZeroU32::new).map(SampleSize::Items);
    if is_whole {
        compare_sizes(size, brought, &mut report);
    }
    let tested = if is_whole { tested } else { Tested::unproven(&sample.control_id) };
    report.controls.push(Tested { state: report.state(), ..tested });
    (report.sample_id, report.sample) = (Some(id), Some(sample));
    Ok(report)
}

/// Each draw's population, where its proof holds.
fn prove(
    files: &mut Files,
    sample: &Sample,
    brought: &Brought,
    report: &mut Report,
) -> Result<Vec<Option<Population>>> {
    let (mut populations, mut first) = (Vec::new(), None);
    for (n, draw) in sample.draws.iter().enumerate() {
        let proven = parse_proof(files.read(&proof_path(n))?.as_deref(), brought.now).and_then(|proof| {
            let (population, catalog) = proof.verify_witnessed(
                &sample.control_id,
                draw.period,
                draw.freeze,
                &brought.against,
                &brought.trust,
            )?;
            let heads = (proof.anchor.checkpoint.head, catalog.head);
            require(*first.get_or_insert(heads) == heads, || "it is of another log than the first proof".into())?;
            Ok((population, catalog, proof))
        });
        populations.push(report.note("population", &proof_path(n), proven).map(|(population, catalog, proof)| {
            vouch(&proof, &population, &catalog, brought, report);
            population
        }));
    }
    Ok(populations)
}

/// Holds a proof that is sound in itself against the reader's key and checkpoints, and checks its sign-offs.
pub(super) fn vouch(
    proof: &PopulationProof,
    population: &Population,
    catalog: &Catalog,
    Brought { trust, against, provider_keys, .. }: &Brought,
    report: &mut Report,
) {
    let found = *report.bundle_key.insert(catalog.first_key().fingerprint());
    if let Some(key) = trust.key.filter(|key| !catalog.is_under(*key)) {
        let advice = "if yours is newer than the bundle, ask the company for its first key";
        let why = format!("the bundle is signed under the key {found}, not under {key}, which you gave");
        report.fail("key", "the key", format!("{why}; {advice}"));
    }
    report.note("key", "the archive's name", trust.check_name(catalog));
    for held in against {
        let extends = proof.extends(catalog, &LogName::Control(population.control_id.clone()), held);
        report.note("history", &format!("{} at {}", held.origin, held.head.size), extends);
    }
    sign_offs::check(proof, population, catalog, provider_keys, report);
    report.populations.push(Proven::of(population));
}

pub(super) fn compare(selected: &[&Item], listed: &[String], list: &str, report: &mut Report) {
    let drawn: Vec<_> = selected.iter().map(|item| &item.id).collect();
    let (all_drawn, all_listed): (HashSet<_>, HashSet<_>) = (drawn.iter().copied().collect(), listed.iter().collect());
    for item in selected.iter().filter(|item| !all_listed.contains(&item.id)) {
        let detail =
            format!("the draw selects it, but the bundle's list leaves it out; its status is {}", item.status.as_str());
        report.fail("sample", &item.id, detail);
    }
    for id in listed.iter().filter(|id| !all_drawn.contains(id)) {
        report.fail("sample", id, "the bundle lists it, but the draw does not select it");
    }
    if all_drawn == all_listed && !drawn.into_iter().eq(listed) {
        report.fail("sample", list, "its items are not in the order of the draw, each once");
    }
}
