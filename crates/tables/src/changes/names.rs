//! Tables' names: the one that a file's name gives, and those that may mean one table.

use std::path::Path;

use crate::shown;

pub(super) fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "_");
    name.split('.').find(|part| !part.is_empty()).unwrap_or("table").to_ascii_uppercase()
}

/// From `ORDERS__ct.csv` or `SHOP.ORDERS__ct/0001.csv`. A schema is spelt like its table; `monday.ORDERS__ct` has none,
/// and gets a note.
pub(super) fn name_in(path: &Path, suffix: &str) -> Option<(String, Option<String>)> {
    path.iter().rev().take(3).find_map(|part| {
        let part = part.to_string_lossy();
        let mut names = part[..part.to_ascii_uppercase().rfind(&suffix.to_ascii_uppercase())?].rsplit('.');
        let name = names.next().filter(|name| !name.is_empty())?;
        let has_capital = |text: &str| text.contains(char::is_uppercase);
        let (table, prefix) = (name.to_ascii_uppercase(), names.next().filter(|it| it.starts_with(char::is_alphabetic)));
        Some(match prefix {
            Some(schema) if has_capital(schema) == has_capital(name) => {
                (format!("{}.{table}", schema.to_ascii_uppercase()), None)
            }
            _ => {
                let note = |prefix| {
                    let [prefix, table] = [prefix, table.as_str()].map(shown);
                    format!("{prefix} in the file's name is not taken for the schema of {table}; if it is, write both in one letter case")
                };
                (table.clone(), prefix.map(note))
            }
        })
    })
}

/// Whether two names differ only in a schema that one lacks, in quotes, or in the case of letters beyond A to Z.
pub(super) fn may_be_one(one: &str, other: &str) -> bool {
    fn letters(part: &str) -> impl Iterator<Item = char> {
        part.trim_matches(['"', '[', ']', '`', ' ']).chars().flat_map(char::to_uppercase)
    }
    one != other && one.rsplit('.').zip(other.rsplit('.')).all(|(ours, theirs)| letters(ours).eq(letters(theirs)))
}
