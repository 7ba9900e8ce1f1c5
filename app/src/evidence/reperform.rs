//! The commands that repeat a record's input hash. `public/portal/reperform.js` mirrors this word for word.
//!
//! Whoever sent the run chose the names in them, and the auditor pastes them into her own shell: all are quoted.

use tickmark_evidence::record::{InputState, Recipe};

use crate::text::saved_name;

/// The recipe that `hash-input` follows.
pub const RECIPE: &str = "tickmark-rows-1";
pub const TIME_TRAVEL: &str = "Time Travel lasts 90 days at most, and one day unless the company set more. \
                               After that, ask for the file that was hashed, or a clone made at the time.";
/// What the Snowflake commands download.
const EXPORT: &str = "input.csv.gz";

fn is_plain(text: &str, also: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c))
}

fn in_double_quotes(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// As `--key` and `--columns` take them.
fn listed(names: &[String]) -> String {
    let one = |name: &String| if name.contains([',', '"', '\n']) { in_double_quotes(name) } else { name.clone() };
    names.iter().map(one).collect::<Vec<_>>().join(",")
}

fn for_shell(text: &str) -> String {
    if is_plain(text, "_,./-") { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Snowflake keeps a name that was written without quotes in upper case.
fn for_sql(name: &str) -> String {
    in_double_quotes(&if is_plain(name, "_$") { name.to_ascii_uppercase() } else { name.into() })
}

/// The parts of a dataset's name, for SQL. One that the engine wrote in double quotes keeps its case and its dots.
fn sql_parts(mut dataset: &str) -> Vec<String> {
    let mut parts = Vec::new();
    loop {
        let mut ends = dataset.match_indices('.').map(|(at, _)| at).chain([dataset.len()]);
        let is_quoted = |part: &str| {
            let inside = part.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
            inside.is_some_and(|it| !it.is_empty() && !it.replace("\"\"", "").contains('"'))
        };
        let quoted = ends.find(|end| is_quoted(&dataset[..*end]));
        let (part, rest) = dataset.split_at(quoted.or(dataset.find('.')).unwrap_or(dataset.len()));
        parts.push(if quoted.is_some() { part.into() } else { for_sql(part) });
        match rest.strip_prefix('.') {
            Some(rest) => dataset = rest,
            None => return parts,
        }
    }
}

/// `attached` is the name of the file that was hashed, if the run holds it.
pub fn hash_command(recipe: &Recipe, attached: Option<&str>) -> String {
    let file = attached.map_or(EXPORT.into(), saved_name);
    let file = for_shell(&if file.starts_with('-') { format!("./{file}") } else { file });
    let [key, columns] = [&recipe.key, &recipe.columns].map(|names| for_shell(&listed(names)));
    format!("tickmark hash-input {file} --key={key} --columns={columns}")
}

pub fn snowflake_commands(input: &InputState) -> Option<String> {
    let (dataset, time) = (input.dataset_fqn.as_ref()?, input.snapshot_at?);
    // What comes before the database is the engine's name for its connection.
    let mut parts = sql_parts(dataset);
    let is_connection = parts.len() > 1 && parts[0] == "\"SNOWFLAKE\"";
    parts.drain(..parts.len().saturating_sub(3).max(is_connection.into()));
    let table = parts.join(".");
    let columns = (input.input_recipe.as_ref())
        .map_or("*".into(), |recipe| recipe.columns.iter().map(|it| for_sql(it)).collect::<Vec<_>>().join(", "));
    let lines = [
        format!("COPY INTO @~/tickmark/{EXPORT} FROM ("),
        format!("  SELECT {columns}"),
        format!("  FROM {table} AT(TIMESTAMP => '{time}'::TIMESTAMP_TZ))"),
        "FILE_FORMAT = (TYPE = CSV FIELD_OPTIONALLY_ENCLOSED_BY = '\"' NULL_IF = ())".into(),
        "HEADER = TRUE SINGLE = TRUE OVERWRITE = TRUE MAX_FILE_SIZE = 5000000000;".into(),
        format!("GET @~/tickmark/{EXPORT} file://.;"),
    ];
    Some(lines.join("\n"))
}
