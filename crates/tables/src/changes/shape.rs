//! Which of an export's columns are headers, and what each of them holds.

use tickmark_evidence::Invalid;

use super::Headers;
use crate::{
    rows::{folded, listed},
    shown,
};

const USUAL_PREFIX: &str = "header__";
/// Replicate's variables, after which people name the columns that they add.
const VARIABLE_PREFIX: &str = "ar_h_";
/// Replicate has no user column of its own.
const USUAL_USERS: [&str; 3] = ["ar_h_user", "changed_by", "change_user"];
/// Names that only an export of row changes has, after any prefix.
const TELLING: [&str; 3] = ["change_seq", "change_oper", "change_record"];

/// The operation, the time and the key.
const MIN_COLUMNS: usize = 3;

pub(super) struct Audit {
    pub schema: Option<usize>,
    pub table: usize,
    pub record: usize,
    pub before: Option<usize>,
}

/// Places among the columns.
pub(super) struct Shape {
    pub seq: Option<usize>,
    /// The letter first, then the word.
    pub operations: Vec<usize>,
    pub time: Option<usize>,
    pub transaction: Option<usize>,
    pub user: Option<usize>,
    /// What the user may be called inside an Audit Table's records.
    pub user_names: Vec<String>,
    pub audit: Option<Audit>,
    /// The table's own columns; none in an Audit Table.
    pub data: Vec<usize>,
}

pub fn has_header_columns(columns: &[String]) -> bool {
    columns.iter().any(|name| TELLING.iter().any(|it| folded(name).ends_with(it)))
}

/// How many of a row's cells name headers. A title may name one by chance, but has fewer cells than any export.
pub(super) fn header_score(cells: &[String], headers: &Headers) -> usize {
    let mapped = ["operation", "time", "seq"].map(|setting| headers.get(setting).map(|name| folded(name)));
    let is_header =
        |name: &String| TELLING.iter().any(|it| name.ends_with(it)) || mapped.iter().flatten().any(|it| it == name);
    let names: Vec<_> = cells.iter().map(|cell| folded(cell)).filter(|name| !name.is_empty()).collect();
    if names.len() < MIN_COLUMNS { 0 } else { names.into_iter().filter(is_header).count() }
}

pub fn is_export(columns: &[String], headers: &Headers) -> bool {
    Shape::of(columns, headers).is_ok()
}

impl Shape {
    pub(super) fn of(columns: &[String], headers: &Headers) -> Result<Self, Invalid> {
        let names: Vec<_> = columns.iter().map(|name| folded(name)).collect();
        if let Some(at) = (0..names.len()).find(|at| !names[*at].is_empty() && names[..*at].contains(&names[*at])) {
            return Err(Invalid(format!("two columns are named {}; rename one", shown(&columns[at]))));
        }
        let find = |name: &str| names.iter().position(|it| it == name);
        let audit = find("table_name").zip(find("change_record")).map(|(table, record)| Audit {
            schema: find("schema_name"),
            table,
            record,
            before: find("bu_change_record"),
        });
        let before = |ending: &str| names.iter().find_map(|name| name.strip_suffix(ending).map(String::from));
        let prefix = match headers.get("prefix") {
            _ if audit.is_some() => String::new(),
            Some(prefix) => folded(prefix),
            None => before("change_oper").or_else(|| before("change_seq")).unwrap_or_else(|| USUAL_PREFIX.into()),
        };
        if audit.is_none() && find("bu_change_record").or(find("change_record")).is_some() {
            return Err(Invalid(format!(
                "an Audit Table needs the columns table_name and change_record, and this has {}",
                listed(columns)
            )));
        }
        let usual = |name: &str| find(&format!("{prefix}{name}")).or_else(|| find(&format!("{VARIABLE_PREFIX}{name}")));
        let header = |setting: &str, name: &str| match headers.get(setting).map(|it| folded(it)) {
            None => Ok(usual(name)),
            Some(mapped) if mapped == "none" => Ok(None),
            Some(mapped) => find(&mapped).map(Some).ok_or_else(|| {
                Invalid(format!("there is no column {} for the {setting}; it has {}", shown(&mapped), listed(columns)))
            }),
        };
        let letter = usual("change_oper").filter(|_| !headers.contains_key("operation"));
        let operations: Vec<_> = letter.into_iter().chain(header("operation", "operation")?).collect();
        let (seq, time) = (header("seq", "change_seq")?, header("time", "timestamp")?);
        if operations.is_empty() || seq.or(time).is_none() {
            return Err(Invalid(format!(
                "this is no Audit Table and no Change Table, as no column gives the {}; for a target table, \
                 name its headers with the settings operation=COLUMN and time=COLUMN. The row taken for its header \
                 has {}",
                if operations.is_empty() { "operation" } else { "change_seq or the time" },
                listed(columns)
            )));
        }
        let user_names = match headers.get("user").map(|it| folded(it)) {
            Some(mapped) => Vec::from_iter((mapped != "none").then_some(mapped)),
            None => USUAL_USERS.map(String::from).into(),
        };
        let guessed = usual("user").or_else(|| usual("changed_by")).filter(|_| !headers.contains_key("user"));
        let user = guessed.or_else(|| user_names.iter().find_map(|name| find(name)));
        let transaction = header("transaction", "transaction_id")?;
        let known =
            [seq, time, transaction, user, usual("change_mask"), usual("stream_position"), usual("partition_name")];
        // A short prefix such as `c` may also start the table's own names.
        let has_prefix =
            |name: &str| name.starts_with(VARIABLE_PREFIX) || prefix.ends_with("__") && name.starts_with(&prefix);
        let is_data = |at: &usize| !known.contains(&Some(*at)) && !operations.contains(at) && !has_prefix(&names[*at]);
        let data = (0..names.len()).filter(|at| audit.is_none() && !names[*at].is_empty() && is_data(at)).collect();
        Ok(Self { seq, operations, time, transaction, user, user_names, audit, data })
    }
}
