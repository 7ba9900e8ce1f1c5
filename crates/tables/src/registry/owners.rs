//! Owners who are given by name alone.

use std::collections::{BTreeMap, BTreeSet};

use tickmark_evidence::Invalid;

use super::{
    about,
    columns::{Column, squeezed},
    entry::{Entry, Field},
    report::Report,
    values,
};
use crate::shown;

/// So many places of one name are enough to find it.
const MAX_PLACES: usize = 3;

/// "Quenby, Marisol" is "Marisol Quenby".
fn key(name: &str) -> Vec<String> {
    let mut words: Vec<_> = name.split([' ', ',', ';', '\t', '\n', '\u{a0}', '=']).map(squeezed).collect();
    words.retain(|word| !word.is_empty());
    words.sort();
    words
}

/// A name and an address, in either order and with any usual mark between them.
fn pair(line: &str) -> Option<(Vec<String>, String)> {
    let address = line.split(|c: char| c.is_whitespace() || "=,;|<>()\"".contains(c)).find(|it| it.contains('@'))?;
    let name = line.replacen(address, "", 1);
    Some((key(&name), values::owner(address).ok()?)).filter(|(key, _)| !key.is_empty() && !name.contains('@'))
}

/// Gives each such owner the address that `lines` have for the name, or else the one that other rows have.
pub fn supply(entries: &mut [Entry], lines: &[String], report: &mut Report) -> Result<(), Invalid> {
    let [mut given, mut in_file] = [(); 2].map(|()| BTreeMap::<_, BTreeSet<_>>::new());
    // A list's header has no address.
    for line in lines.iter().filter(|line| line.contains('@')) {
        let refuse =
            || Invalid(format!("the owner {} is not one name and one address; write NAME=ADDRESS", shown(line)));
        let (name, address) = pair(line).ok_or_else(refuse)?;
        given.entry(name).or_default().insert(address);
    }
    for entry in entries.iter() {
        let line = format!("{} {}", entry.owner_name, entry.text(Column::Owner).unwrap_or_default());
        if let Some((name, address)) = pair(&line) {
            in_file.entry(name).or_default().insert(address);
        }
    }
    let mut unknown = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        let Some(name) = entry.text(Column::Owner).filter(|it| !it.contains('@')).map(String::from) else { continue };
        // Whoever owned a retired control may have left.
        if about::is_retired(entry) == Some(true) && entry.value(Column::EffectiveTo).is_none() {
            continue;
        }
        let found = given.get(&key(&name)).or(in_file.get(&key(&name))).filter(|all| all.len() == 1);
        let field = found.and_then(BTreeSet::first).map_or(Field::Refused, |address| Field::text(address));
        if found.is_none() {
            unknown.entry(name).or_default().push(entry.place.rsplit(", ").next().unwrap_or_default().to_owned());
        }
        entry.fields.insert(Column::Owner, field);
    }
    if let Some(first) = unknown.keys().next() {
        let named = unknown.iter().map(|(name, places)| match places.split_at_checked(MAX_PLACES) {
            Some((some, more @ [_, ..])) => format!("{} ({} and {} more)", shown(name), some.join(", "), more.len()),
            _ => format!("{} ({})", shown(name), places.join(", ")),
        });
        report.error(format!(
            "an owner signs in with one e-mail address, and these have a name alone: {}; add an \"Owner Email\" \
             column, or give --owner {} for each, or --owners with a file that has such a line for each",
            named.collect::<Vec<_>>().join(", "),
            shown(&format!("{first}=ADDRESS"))
        ));
    }
    Ok(())
}
