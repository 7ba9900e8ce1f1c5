//! What an auditor calls the thing at an address. `public/portal/trail-item.js` has the same words.

use crate::http::Fields;

/// How a path starts, and its name. Each `*` of the name is that part of the path. The first that fits counts.
const NAMES: &[(&[&str], &str)] = &[
    (&["controls/*/runs/*/attachments/*"], "Attachment of a run of *, log entry *, position *"),
    (&["controls/*/runs/*"], "Run of *, log entry *"),
    (&["controls/*/follow-ups/*"], "Follow-up of *, log entry *"),
    (&["controls/*"], "Control *"),
    (&["records/*", "evidence/*", "existing/*"], "Check result *"),
    (&["samples/*"], "Sample *"),
    (&["", "controls"], "Controls"),
    (&["search", "evidence"], "Check results"),
    (&["existing"], "Existing archive"),
    (&["lineage"], "Jobs and their outputs"),
    (&["sampling"], "Sample calculator"),
    (&["packs.csv", "sign-offs"], "Packs"),
    (&["report", "report.csv", "report.xlsx", "access"], "The committee's report"),
    (&["trail"], "My trail"),
    (&["health"], "The archive's health"),
    (&["freeze", "trust", "catalog", "stamp.tsr", "stamp.txt"], "Keys and checkpoints"),
    (&["sign-in", "callback", "switch", "sign-out"], "My session"),
];
/// Parameters that page through a thing or prove it, and do not say which it is.
const UNSAID: &[&str] = &["back", "catalog_sizes", "checkpoint", "cursor", "freeze", "limit", "since"];

fn filled(name: &str, pattern: &str, path: &str) -> Option<String> {
    let (mut parts, mut words) = (path.split('/'), name.split('*'));
    let mut text = words.next()?.to_owned();
    for wanted in pattern.split('/') {
        match parts.next()? {
            part if wanted == "*" => text.extend([part, words.next()?]),
            part if wanted == part => {}
            _ => return None,
        }
    }
    Some(text)
}

/// `None` for an address that names nothing here.
pub fn name_of(address: &str) -> Option<String> {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let path = path.strip_prefix("/api/v1/").or(path.strip_prefix('/'))?;
    let name = NAMES.iter().find_map(|(patterns, name)| patterns.iter().find_map(|it| filled(name, it, path)))?;
    let Fields(mut said) = Fields::decode(query.as_bytes());
    said.retain(|(key, value)| !value.is_empty() && !UNSAID.contains(&key.as_str()));
    Some(said.iter().fold(name, |name, (key, value)| format!("{name}, {} {value}", key.replace('_', " "))))
}
