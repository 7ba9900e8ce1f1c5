//! The statements, and rows as they travel. Values are always bound, and never part of a statement's text.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    super::{
        lineage::as_item,
        row::{COLUMNS, Kind, each_column},
    },
    Cells, Query, Row,
};

pub const IN_WINDOW: &str = "slot_time >= CAST(? AS TIMESTAMP_NTZ) AND slot_time < CAST(? AS TIMESTAMP_NTZ)";

pub fn type_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Text => "VARCHAR",
        Kind::Time => "TIMESTAMP_NTZ",
        Kind::Number => "NUMBER(19, 0)",
    }
}

/// A sealed time as UTC's wall clock, so that no session's time zone can shift it.
pub fn ntz(time: impl ToString) -> String {
    time.to_string().replace('T', " ").replace('Z', "")
}

pub fn marks(count: usize) -> String {
    vec!["?"; count].join(", ")
}

/// What follows `SELECT`.
pub fn whole_rows() -> String {
    let columns = each_column(", ", |name, kind| match kind {
        Kind::Time => format!("TO_VARCHAR({name}, 'YYYY-MM-DD HH24:MI:SS.FF6')"),
        _ => name.into(),
    });
    format!("{columns} FROM evidence_index")
}

/// A fraction of a second stays, for `verify` to see.
pub fn to_row(cells: Cells) -> Row {
    Row::from_cells(cells.into_iter().zip(COLUMNS).map(|(cell, (_, kind))| match kind {
        Kind::Time => cell.map(|time| format!("{}Z", time.trim_end_matches(".000000").replace(' ', "T"))),
        _ => cell,
    }))
}

pub fn to_json(row: &Row) -> String {
    let members = row.cells().into_iter().zip(COLUMNS).filter_map(|(cell, (name, kind))| {
        Some((*name, if *kind == Kind::Time { ntz(cell?) } else { cell?.into_owned() }))
    });
    Value::from_iter(members).to_string()
}

/// Adds the rows that the table lacks, from a JSON array. The stored procedure has the same text.
pub fn insert(batch: &str) -> String {
    let names = each_column(",\n    ", |name, _| name.into());
    let values = each_column(",\n    ", |name, kind| match kind {
        Kind::Text => format!("item.value:{name}::VARCHAR"),
        _ => format!("item.value:{name}::VARCHAR::{}", type_of(kind)),
    });
    format!(
        "INSERT INTO evidence_index (
    {names})
  SELECT
    {values}
  FROM (SELECT PARSE_JSON({batch}) AS items) given, LATERAL FLATTEN(input => given.items) item
  WHERE NOT EXISTS (SELECT 1 FROM evidence_index known WHERE known.evidence_id = item.value:evidence_id::VARCHAR)"
    )
}

/// Inserts a mark at `to`, if the cursor has reached `from` and is short of `to`.
pub fn advance([control, from, to]: [&str; 3]) -> String {
    format!(
        "INSERT INTO index_cursor (control_id, entries)
  SELECT asked.control_id, asked.upto
  FROM (SELECT CAST({control} AS VARCHAR) AS control_id,
               CAST({from} AS NUMBER(19, 0)) AS since,
               CAST({to} AS NUMBER(19, 0)) AS upto) asked
  LEFT JOIN index_cursor seen ON seen.control_id = asked.control_id
  GROUP BY asked.control_id, asked.since, asked.upto
  HAVING COALESCE(MAX(seen.entries), 0) BETWEEN asked.since AND asked.upto - 1"
    )
}

/// The condition of [`Selection::entries`](crate::index::Selection::entries). Its values are the controls.
pub fn among(entries: &crate::index::Entries) -> String {
    let case = |ranges: &Vec<std::ops::Range<u64>>| {
        let ranges = ranges.iter().map(|it| format!(" OR entry_index BETWEEN {} AND {}", it.start, it.end - 1));
        format!(" WHEN ? THEN (entry_index < 0{})", String::from_iter(ranges))
    };
    format!("COALESCE(CASE control_id{} END, TRUE)", String::from_iter(entries.values().map(case)))
}

/// Capitals join ς with σ, but leave German's sharp s and Turkish İ apart from ss and i.
fn holds_in_any_case(column: &str) -> String {
    let folded = |text| format!("REPLACE(REPLACE(REPLACE(UPPER({text}), 'ß', 'SS'), 'ẞ', 'SS'), 'İ', 'I')");
    format!("CONTAINS({}, {})", folded(column), folded("?"))
}

/// What follows [`whole_rows`], and its values.
pub fn search(query: &Query) -> (String, Vec<String>) {
    // Most controls share a window, so the statement stays short however many there are.
    let mut windows = BTreeMap::<_, Vec<_>>::new();
    for (control, window) in &query.within {
        windows.entry([window.start, window.end]).or_default().push(control.to_string());
    }
    let (mut scopes, mut values) = (Vec::new(), Vec::new());
    for (window, controls) in windows {
        scopes.push(format!("(control_id IN ({}) AND {IN_WINDOW})", marks(controls.len())));
        values.extend(controls.into_iter().chain(window.map(ntz)));
    }
    let (in_dataset, in_check) = (holds_in_any_case("dataset_fqn"), holds_in_any_case("check_name"));
    let filters = [
        ("cde_id = ?", query.cde.as_ref().map(|cde| vec![cde.to_ascii_uppercase()])),
        (in_dataset.as_str(), query.dataset.clone().map(|part| vec![part])),
        (in_check.as_str(), query.check.clone().map(|part| vec![part])),
        ("check_name IS NULL", query.unread.then(Vec::new)),
        ("result = ?", query.result.map(|result| vec![result.to_string()])),
        ("(evidence_id = ? OR run_id = ?)", query.id.as_ref().map(|id| vec![id.to_ascii_lowercase(), id.clone()])),
        (
            "(slot_time < CAST(? AS TIMESTAMP_NTZ) OR (slot_time = CAST(? AS TIMESTAMP_NTZ) AND evidence_id < ?))",
            query.after.as_ref().map(|(time, id)| vec![ntz(time), ntz(time), id.clone()]),
        ),
    ];
    let mut conditions = format!("({})", scopes.join(" OR "));
    for (condition, given) in filters.into_iter().filter_map(|(condition, given)| Some((condition, given?))) {
        conditions += &format!(" AND {condition}");
        values.extend(given);
    }
    for (field, given) in &query.matching {
        let mut ways = vec!["FALSE".to_owned()];
        for value in given {
            let whole = field.columns().iter().map(|column| (format!("{column} = ?"), value.clone()));
            let item = field.takes_inputs().then(|| ("CONTAINS(input_hashes, ?)".to_owned(), as_item(value)));
            for (way, value) in whole.chain(item) {
                ways.push(way);
                values.push(value);
            }
        }
        conditions += &format!(" AND ({})", ways.join(" OR "));
    }
    conditions.extend(query.kind_condition().map(|condition| format!(" AND {condition}")));
    let rest = format!(
        "WHERE {conditions} QUALIFY ROW_NUMBER() OVER (PARTITION BY evidence_id ORDER BY entry_index) = 1
         ORDER BY slot_time DESC, evidence_id DESC LIMIT {}",
        query.limit
    );
    (rest, values)
}
