//! Any producer may put anything in a facet: SQL, a query plan, the environment. So only what is known is kept.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use tickmark_evidence::canonical;

use super::{
    assertions::{self, FACETS, HOLDERS, SIDES},
    envelope_facet, has_failed, named, named_by_envelope, time,
};
use crate::{
    clean::{Cleaned, Removed},
    envelope, message, secrets,
    shape::Shape::{self, *},
    value::Lenient,
};

const ASSERTION: Shape = Object(&[
    ("assertion column content contentType description expectationType name severity status success type", Single),
    ("actual expected params", Any),
]);
const RELATED: Shape = Object(&[("name namespace runId", Single)]);

/// `None` for a facet that goes.
fn shape_of(facet: &str) -> Option<Shape> {
    const OWN: (&str, Shape) = ("_producer _schemaURL", Single);
    Some(Object(match facet {
        "dataQualityMetrics" => &[OWN, ("bytes fileCount rowCount", Single), ("columnMetrics", Any)],
        "dbt_node" => &[OWN, ("unique_id", Single)],
        "dbt_run" => &[OWN, ("invocation_id project_name project_version", Single)],
        "errorMessage" => &[OWN, ("message", Single)],
        "jobType" => &[OWN, ("integration jobType processingType", Single)],
        "nominalTime" => &[OWN, ("nominalEndTime nominalStartTime", Single)],
        "parent" => &[OWN, ("job run", RELATED), ("root", Object(&[("job run", RELATED)]))],
        "processing_engine" => &[OWN, ("name version", Single)],
        "sourceCodeLocation" => &[OWN, ("path type version", Single)],
        "tags" => &[OWN, ("tags", Object(&[("field key source value", Single)]))],
        "test" => &[OWN, ("tests", ASSERTION)],
        "version" => &[OWN, ("datasetVersion", Single)],
        _ if FACETS.contains(&facet) => &[OWN, ("_deleted", Single), ("assertions", ASSERTION)],
        _ => return None,
    }))
}

/// Its facets are cleaned one by one.
const EVENT: Shape = Object(&[
    ("eventTime eventType producer schemaURL", Single),
    ("run", Object(&[("runId", Single), ("facets", HOLDER)])),
    ("job", Object(&[("name namespace", Single), ("facets", HOLDER)])),
    ("inputs outputs", Object(&[("name namespace", Single), ("facets inputFacets outputFacets", HOLDER)])),
]);
const HOLDER: Shape = Object(&[("*", Any)]);

/// Each object that holds facets: the run's, the job's and every dataset's.
fn holders(event: &mut Value) -> impl Iterator<Item = &mut Value> {
    let owners = event.as_object_mut().into_iter().flat_map(|members| members.values_mut()).flat_map(|it| match it {
        Value::Array(datasets) => datasets.as_mut_slice(),
        other => std::slice::from_mut(other),
    });
    let members = owners.filter_map(Value::as_object_mut).flatten();
    members.filter(|(name, _)| HOLDERS.contains(&name.as_str())).map(|(_, holder)| holder)
}

/// Each list of assertions or tests in one holder.
fn lists(holder: &mut Value) -> impl Iterator<Item = &mut Vec<Value>> {
    let facets = holder.as_object_mut().into_iter().flatten();
    facets.filter_map(|(name, facet)| match name.as_str() {
        "test" => facet.get_mut("tests")?.as_array_mut(),
        name if FACETS.contains(&name) => facet.get_mut("assertions")?.as_array_mut(),
        _ => None,
    })
}

fn remove(event: &mut Value, holder: &str, name: &str) {
    if let Some(members) = event.pointer_mut(holder).and_then(Value::as_object_mut) {
        members.remove(name);
    }
}

fn clean_event(event: &mut Value, removed: &mut Removed) {
    EVENT.keep(event, "", removed);
    let envelope = envelope_facet(event).map(|(name, _)| name.clone());
    let shape = |name: &str| if envelope.as_deref() == Some(name) { Some(envelope::AUDIT) } else { shape_of(name) };
    let is_secret = |tag: &Value| secrets::is_secret(tag["key"].as_str().unwrap_or_default(), &tag["value"]);
    for holder in holders(event) {
        removed.retain(holder, |name, facet| shape(name).is_some() && facet.is_object());
        for (name, facet) in holder.as_object_mut().into_iter().flatten() {
            shape(name).into_iter().for_each(|shape| shape.keep(facet, name, removed));
            removed.rewrite(facet, "message", secrets::mask_message);
            removed.retain_items(facet, "tags", |tag| !is_secret(tag));
        }
        for entry in lists(holder).flatten() {
            removed.mask(entry, &["description"]);
        }
    }
    // Now, so that two events which differ only in a secret are seen to be one.
    secrets::remove(event, "", removed);
}

/// An envelope that names another job or run than its event does is a run of its own.
fn split(mut event: Value) -> Vec<Value> {
    let count = assertions::of(&event).len();
    let is_apart = count > 0 && !has_failed(&event) && named_by_envelope(&event) != named(&event);
    let Some(name) = envelope_facet(&event).map(|(name, _)| name.clone()).filter(|_| is_apart) else {
        return vec![event];
    };
    let mut alone = event.clone();
    holders(&mut alone).flat_map(lists).for_each(Vec::clear);
    remove(&mut event, "/run/facets", &name);
    vec![event, alone]
}

/// The same before and after the rest of the cleaning, so that a server orders events as their sender did.
fn digest_as_sent(event: &Value) -> tickmark_evidence::Digest {
    let mut sent = Cleaned { file: vec![event.clone()].into(), ..Cleaned::default() };
    secrets::remove(&mut sent.file, "", &mut sent.removed);
    rows(&mut sent);
    canonical::digest(&sent.file)
}

/// Leaves one event for each execution, in an order that does not depend on the file's.
pub fn secrets(Cleaned { file, removed, .. }: &mut Cleaned) {
    let Some(events) = file.as_array_mut() else { return };
    events.iter_mut().for_each(|event| clean_event(event, removed));
    *events = events.drain(..).flat_map(split).collect();
    events.sort_by_cached_key(|event| (time(event), named(event), digest_as_sent(event), canonical::digest(event)));
    let mut seen = HashSet::new();
    events.retain(|event| seen.insert(canonical::digest(&event.omit(&["eventTime"]))));
}

/// A number, a percentage, a truth value or a time. Other text may be a row's value.
fn is_figure(actual: &Value) -> bool {
    let is_number = |text: &str| text.trim().trim_end_matches('%').parse::<f64>().is_ok();
    let is_truth = |text: &str| ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
    actual.is_figure() || actual.time().is_some() || actual.as_str().is_some_and(|it| is_number(it) || is_truth(it))
}

pub fn rows(Cleaned { file, removed, .. }: &mut Cleaned) {
    let is_sample = |name: &str| ["unexpected", "sample", "rows", "result"].iter().any(|word| name.contains(word));
    for holder in file.as_array_mut().into_iter().flatten().flat_map(holders) {
        if let Some(error) = holder.get_mut("errorMessage") {
            removed.rewrite(error, "message", message::without_names);
        }
        if let Some(metrics) = holder.get_mut("dataQualityMetrics") {
            removed.take(metrics, &["columnMetrics"]);
        }
        for entry in lists(holder).flatten() {
            removed.retain(entry, |name, value| name != "actual" || is_figure(value));
            if let Some(params) = entry.get_mut("params") {
                removed.retain(params, |name, value| !is_sample(&name.to_lowercase()) || value.is_figure());
            }
        }
    }
}

/// Cuts an event down to the checks at these places of its execution.
pub fn keep_only(event: &mut Value, chosen: &BTreeSet<usize>) {
    let found = assertions::of(event);
    let envelope = envelope_facet(event).map(|(name, _)| name.clone());
    let has_envelope = envelope.is_some() && chosen.contains(&found.len());
    let own: Vec<_> = chosen.iter().filter_map(|at| found.get(*at)).collect();
    let own: Vec<_> = own.iter().map(|it| (it.dataset["name"].clone(), it.entry.clone())).collect();
    let is_own = |dataset: &Value, entry: &Value| own.iter().any(|it| it.0 == *dataset && it.1 == *entry);
    for side in SIDES {
        let Some(datasets) = event.get_mut(side).and_then(Value::as_array_mut) else { continue };
        datasets.retain(|it| has_envelope && side == "outputs" || own.iter().any(|(name, _)| *name == it["name"]));
        for dataset in datasets {
            let name = dataset["name"].clone();
            for holder in HOLDERS {
                remove(dataset, &format!("/{holder}/dataQualityMetrics"), "columnMetrics");
                for list in dataset.get_mut(holder).into_iter().flat_map(lists) {
                    list.retain(|entry| is_own(&name, entry));
                }
            }
        }
    }
    for holder in ["/run/facets", "/job/facets"] {
        remove(event, holder, "tags");
        for list in event.pointer_mut(holder).into_iter().flat_map(lists) {
            list.retain(|entry| is_own(&Value::Null, entry));
        }
    }
    if let Some(name) = envelope.filter(|_| !has_envelope) {
        remove(event, "/run/facets", &name);
    }
}
