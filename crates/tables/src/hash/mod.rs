//! The input hash: a table's contents as one digest, whatever file they came in.
//!
//! `docs/reperform.md` specifies the recipe. Records name it for years, so a change to it needs a new name.

mod doubts;
pub(crate) mod sort;

use std::{collections::BTreeSet, path::Path};

use sha2::{Digest as _, Sha256};
use tickmark_evidence::{Digest, Invalid, record::Recipe};

use self::doubts::Doubts;
use crate::{
    delimited::Records,
    rows::{Table, folded, no_room},
    shown,
};

pub const RECIPE: &str = "tickmark-rows-1";
/// What is sorted in memory; the rest goes through temporary files.
const SORT_BYTES: usize = 32 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Hashed {
    pub hash: Digest,
    /// With the columns in the file's order and spelling.
    pub recipe: Recipe,
    pub file_hash: Digest,
    pub rows: u64,
    /// Rows whose key an earlier row has.
    pub repeated_keys: u64,
    pub warnings: Vec<String>,
}

/// `a,b` as names. One that holds a comma is in quotes, as in CSV.
pub fn column_names(text: &str) -> Result<Vec<String>, Invalid> {
    let records = Records::new(text.chars(), ',').collect::<Result<Vec<_>, _>>().unwrap_or_default();
    match &records[..] {
        [only] if only.fields.iter().all(|name| !name.trim().is_empty()) => {
            Ok(only.fields.iter().map(|name| name.trim_matches(' ').into()).collect())
        }
        _ => Err(Invalid(format!("{} is not a list of columns; write their names like trip_id,city", shown(text)))),
    }
}

fn push_json(line: &mut Vec<u8>, cell: Option<&str>) {
    // A tool that converts a file's line ends converts those within its cells too.
    let unified = cell.filter(|text| text.contains('\r')).map(|text| text.replace("\r\n", "\n").replace('\r', "\n"));
    // Writing text to memory cannot fail.
    let _ = serde_json::to_writer(line, &unified.as_deref().or(cell));
}

/// The places of the key's columns in their order, and of all the chosen ones.
fn choose(table: &Table, key: &[String], columns: &[String]) -> Result<(Vec<usize>, BTreeSet<usize>), Invalid> {
    let places = |names: &[String]| names.iter().map(|name| table.position(name)).collect::<Result<Vec<_>, _>>();
    let key = places(key)?;
    if key.is_empty() || BTreeSet::from_iter(&key).len() < key.len() {
        return Err(Invalid("the key must name at least one column, and each once".into()));
    }
    let all: Vec<_> = table.columns.iter().filter(|name| !name.is_empty()).cloned().collect();
    let chosen = places(if columns.is_empty() { &all } else { columns })?.into_iter().chain(key.clone()).collect();
    Ok((key, chosen))
}

/// Hashes `key` and `columns`, or every column if there are no `columns`.
pub fn hash_table(path: &Path, key: &[String], columns: &[String]) -> Result<Hashed, Invalid> {
    let state = || path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.len(), it.modified().ok()));
    let (at_start, mut table) = (state(), Table::open(path, &[key, columns].concat())?);
    let (key, chosen) = choose(&table, key, columns)?;
    let name = |at: &usize| table.columns[*at].clone();
    let recipe =
        Recipe { name: RECIPE.into(), key: key.iter().map(name).collect(), columns: chosen.iter().map(name).collect() };
    let mut members: Vec<_> = chosen.iter().map(|at| (folded(&name(at)), *at)).collect();
    members.sort();
    let (names, places): (Vec<_>, Vec<_>) = members.into_iter().unzip();
    let key: Vec<_> = key.iter().filter_map(|at| places.iter().position(|place| place == at)).collect();

    // Each line to sort is the key's array, a tab, and the row's object. JSON holds no bare tab or line feed.
    let (mut sorter, mut line, mut rows) = (sort::Sorter::new(SORT_BYTES), Vec::new(), 0);
    // A separator at the end of each line makes a column without a name, which is left out if it is empty.
    let nameless: Vec<_> =
        (0..table.columns.len()).filter(|at| columns.is_empty() && table.columns[*at].is_empty()).collect();
    let (mut doubts, is_csv) = (Doubts::new(&names, &key), table.header_row().is_some());
    for row in table.rows(&[&places[..], &nameless].concat())? {
        let row = row?;
        if is_csv {
            doubts.look_at(&row);
        }
        let cells = row.cells;
        if let Some((at, _)) = nameless.iter().zip(&cells[places.len()..]).find(|(_, cell)| cell.is_some()) {
            return Err(Invalid(format!("column {} has no name; name it, or list the columns to hash", at + 1)));
        }
        line.clear();
        for (n, at) in key.iter().enumerate() {
            line.push(if n == 0 { b'[' } else { b',' });
            push_json(&mut line, cells[*at].as_deref());
        }
        line.extend(b"]\t");
        for (n, (name, cell)) in names.iter().zip(&cells).enumerate() {
            line.push(if n == 0 { b'{' } else { b',' });
            push_json(&mut line, Some(name));
            line.push(b':');
            push_json(&mut line, cell.as_deref());
        }
        line.extend(b"}\n");
        sorter.push(&line).map_err(no_room)?;
        rows += 1;
    }
    let (mut hasher, mut last_key, mut repeated_keys) = (Sha256::new(), Vec::new(), 0);
    let mut take = |line: &[u8]| {
        let (key, object) = line.split_at(line.iter().position(|byte| *byte == b'\t').map_or(0, |tab| tab + 1));
        repeated_keys += u64::from(key == last_key);
        key.clone_into(&mut last_key);
        hasher.update(object);
        Ok(())
    };
    sorter.finish(&mut take).map_err(no_room)?;
    let file_hash = table.source.digest()?;
    if state() != at_start {
        return Err(Invalid("it changed while it was read; wait until its export has ended".into()));
    }

    let repeats = format!("the key is not unique: {repeated_keys} of {rows} rows repeat one; every row is hashed");
    let mut warnings = [table.warnings(), doubts.warnings()].concat();
    warnings.extend((repeated_keys > 0).then_some(repeats));
    warnings.extend((rows == 0).then(|| "it has no rows".into()));
    Ok(Hashed { hash: Digest(hasher.finalize().into()), recipe, file_hash, rows, repeated_keys, warnings })
}
