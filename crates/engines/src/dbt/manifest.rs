//! The few nodes of `manifest.json` that a file of results refers to.

use std::{
    borrow::Cow,
    cell::Cell,
    collections::{BTreeMap, HashMap},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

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
        let wanted: Vec<_> = members.into_iter().filter(|(name, _)| is_wanted(name)).collect();
        let own: usize = (1..).zip(&wanted).map(|(n, (name, _))| TreeSize::member_bytes(n) + name.len()).sum();
        self.size.set(TreeSize { bytes: before.bytes + own, ..before });
        wanted.into_iter().map(parse).collect()
    }
}

/// A manifest that cannot be read is refused, since sealing without it would file the checks under no control.
pub fn slim(
    Cleaned { file, manifest, size, .. }: &mut Cleaned,
    bytes: Option<&[u8]>,
) -> Result<Vec<String>, ReadError> {
    *manifest = bytes.map(|bytes| read(Some(file), bytes, size)).transpose().map_err(|error| match error {
        ReadError::NotResults(_) => {
            ReadError::Broken("the manifest that came with it is not dbt's; give target/manifest.json".into())
        }
        ReadError::Broken(cause) => ReadError::Broken(format!("its manifest cannot be read: {cause}")),
        ReadError::TooLarge(cause) => ReadError::TooLarge(format!("its manifest cannot be read: {cause}")),
    })?;
    Ok(Vec::new())
}

/// Without a file, the nodes that any file of results could refer to. `size` is that of the file, and grows.
pub fn read(file: Option<&Value>, bytes: &[u8], size: &mut TreeSize) -> Result<Value, ReadError> {
    let text = decode::text(bytes, MAX_MANIFEST_BYTES)?;
    // Two levels: the sections, and the ids of their nodes.
    let text = json::standard(&text, 2, &mut TreeSize::default())?;
    let manifest: Manifest = serde_json::from_str(&text).map_err(|error| json::malformed(&error))?;
    manifest.size.set(TreeSize { bytes: size.bytes + text.len(), ..TreeSize::default() });
    manifest.size.get().check()?;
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
    let slim = assemble(&metadata, &ids, |id| manifest.node(id).map(Cow::Owned));
    size.bytes = manifest.size.get().bytes;
    manifest.size.get().check()?;
    let owned = |nodes: Section| Value::from_iter(nodes.into_iter().map(|(id, node)| (id, node.into_owned())));
    Ok(slim.into_iter().map(|(name, nodes)| (name, owned(nodes))).collect())
}

/// The nodes of these results alone.
pub fn part<'a>(manifest: &'a Value, results: &[&Value]) -> impl Serialize + use<'a> {
    let ids: Vec<_> = results.iter().map(|result| id(result)).collect();
    assemble(&manifest["metadata"], &ids, |id| manifest[section(id)].get(id).map(Cow::Borrowed))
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

type Section<'a> = BTreeMap<String, Cow<'a, Value>>;

fn assemble<'a>(
    metadata: &Value,
    checks: &[&str],
    find: impl Fn(&str) -> Option<Cow<'a, Value>>,
) -> BTreeMap<&'static str, Section<'a>> {
    let mut manifest = BTreeMap::from(["nodes", "sources", "unit_tests"].map(|name| (name, Section::new())));
    manifest
        .insert("metadata", metadata.pick(&METADATA).into_iter().map(|(name, it)| (name, Cow::Owned(it))).collect());
    for &id in checks {
        let Some(check) = find(id) else { continue };
        for dataset in check["attached_node"].texts().into_iter().chain(check["depends_on"]["nodes"].texts()) {
            let nodes = manifest.entry(section(&dataset)).or_default();
            if !nodes.contains_key(&dataset)
                && let Some(found) = find(&dataset)
            {
                nodes.insert(dataset, Cow::Owned(found.pick(&LOCATION).into()));
            }
        }
        manifest.entry(section(id)).or_default().insert(id.into(), check);
    }
    manifest
}
