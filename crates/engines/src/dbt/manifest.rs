//! The few nodes of `manifest.json` that a file of results refers to.

use std::{cell::Cell, collections::HashMap};

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{checks, clean::NODE, id, is_check, is_freshness, kind_in};
use crate::{
    ReadError,
    clean::Cleaned,
    decode, json,
    limits::{MAX_DEPTH, MAX_MANIFEST_BYTES, TreeSize},
    value::Lenient,
};

const METADATA: [&str; 6] =
    ["adapter_type", "dbt_schema_version", "dbt_version", "generated_at", "invocation_id", "project_name"];

/// All that is kept of a dataset: its description and columns may concern other controls.
const LOCATION: [&str; 7] = ["alias", "database", "identifier", "name", "resource_type", "schema", "unique_id"];

/// Nodes stay unparsed text until one is wanted.
#[derive(Deserialize)]
struct Manifest<'a> {
    #[serde(borrow, default)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow, default)]
    nodes: HashMap<String, &'a RawValue>,
    #[serde(borrow, default)]
    sources: HashMap<String, &'a RawValue>,
    #[serde(borrow, default)]
    unit_tests: HashMap<String, &'a RawValue>,
    /// All that has been parsed.
    #[serde(skip)]
    size: Cell<TreeSize>,
}

impl Manifest<'_> {
    fn node(&self, id: &str) -> Option<Value> {
        let raw = [&self.nodes, &self.sources, &self.unit_tests].into_iter().find_map(|section| section.get(id))?;
        self.members(raw, |name| NODE.member(name).is_some())
    }

    /// Parses the wanted members of an object. Once the tree is too large, which the caller checks, it gives nothing.
    fn members(&self, raw: &RawValue, is_wanted: impl Fn(&str) -> bool) -> Option<Value> {
        let fits = |text: &str, levels| {
            let mut size = self.size.get();
            let fits = size.check().is_ok() && json::standard(text, levels, &mut size).is_ok();
            self.size.set(size);
            fits.then_some(())
        };
        // The list of its members must fit too, but is not kept.
        let before = self.size.get();
        fits(Some(raw.get()).filter(|text| text.starts_with('{'))?, 1)?;
        self.size.set(before);
        let members: HashMap<String, &RawValue> = serde_json::from_str(raw.get()).ok()?;
        let parse = |(name, raw): (String, &RawValue)| {
            fits(raw.get(), MAX_DEPTH)?;
            Some((name, serde_json::from_str::<Value>(raw.get()).ok()?))
        };
        members.into_iter().filter(|(name, _)| is_wanted(name)).map(parse).collect()
    }
}

/// A manifest that cannot be read is refused, since sealing without it would file the checks under no control.
pub fn slim(Cleaned { file, manifest, .. }: &mut Cleaned, bytes: Option<&[u8]>) -> Result<Vec<String>, ReadError> {
    *manifest = bytes.map(|bytes| read(Some(file), bytes)).transpose().map_err(|error| match error {
        ReadError::NotResults(_) => {
            ReadError::Broken("the manifest that came with it is not dbt's; give target/manifest.json".into())
        }
        ReadError::Broken(cause) => ReadError::Broken(format!("its manifest cannot be read: {cause}")),
        ReadError::TooLarge(cause) => ReadError::TooLarge(format!("its manifest cannot be read: {cause}")),
    })?;
    Ok(Vec::new())
}

/// Without a file, the nodes that any file of results could refer to.
pub fn read(file: Option<&Value>, bytes: &[u8]) -> Result<Value, ReadError> {
    let text = decode::text(bytes, MAX_MANIFEST_BYTES)?;
    // Two levels: the sections, and the ids of their nodes.
    let text = json::standard(&text, 2, &mut TreeSize::default())?;
    let manifest: Manifest = serde_json::from_str(&text).map_err(|error| json::malformed(&error))?;
    let metadata = manifest.metadata.and_then(|raw| manifest.members(raw, |name| METADATA.contains(&name)));
    let metadata = metadata.unwrap_or_default();
    if metadata["dbt_schema_version"].as_str().and_then(kind_in).is_none_or(|kind| kind != "manifest") {
        return Err(ReadError::NotResults(String::new()));
    }
    let mut ids: Vec<_> = file.into_iter().flat_map(checks).map(id).collect();
    if file.is_none() {
        let all = [&manifest.nodes, &manifest.sources, &manifest.unit_tests].into_iter().flatten();
        ids.extend(all.filter(|(id, raw)| is_check(id) || raw.get().contains("_after\"")).map(|(id, _)| id.as_str()));
    } else if file.is_some_and(is_freshness) {
        // dbt leaves out a source whose query broke; only the manifest shows that it is missing.
        let has_rule =
            |source: Value| ["warn_after", "error_after"].iter().any(|r| source["freshness"][r]["count"].is_number());
        ids.extend(manifest.sources.keys().map(String::as_str).filter(|id| manifest.node(id).is_some_and(has_rule)));
    }
    ids.sort_unstable();
    ids.dedup();
    let mut slim = assemble(&metadata, &ids, |id| manifest.node(id));
    manifest.size.get().check()?;
    slim.sort_all_objects();
    Ok(slim)
}

/// The nodes of these results alone.
pub fn part(manifest: &Value, results: &[Value]) -> Value {
    let ids: Vec<_> = results.iter().map(id).collect();
    assemble(&manifest["metadata"], &ids, |id| manifest[section(id)].get(id).cloned())
}

pub fn node<'a>(manifest: &'a Value, id: &str) -> &'a Value {
    &manifest[section(id)][id]
}

fn section(id: &str) -> &'static str {
    match id.split('.').next() {
        Some("source") => "sources",
        Some("unit_test") => "unit_tests",
        _ => "nodes",
    }
}

fn assemble(metadata: &Value, checks: &[&str], find: impl Fn(&str) -> Option<Value>) -> Value {
    let mut manifest = json!({"metadata": metadata.pick(&METADATA), "nodes": {}, "sources": {}, "unit_tests": {}});
    for &id in checks {
        let Some(check) = find(id) else { continue };
        for dataset in check["attached_node"].texts().into_iter().chain(check["depends_on"]["nodes"].texts()) {
            if node(&manifest, &dataset).is_null()
                && let Some(found) = find(&dataset)
            {
                manifest[section(&dataset)][&dataset] = found.pick(&LOCATION).into();
            }
        }
        manifest[section(id)][id] = check;
    }
    manifest
}
