//! Secrets and row values in dbt's files.

use serde_json::Value;

use super::{id, is_check};
use crate::{
    clean::{Cleaned, REMOVED},
    message, secrets,
    value::Lenient,
};

/// Arguments that say which nodes ran.
pub const SELECTION: [&str; 3] = ["exclude", "select", "selector"];

/// Arguments that bear on what a verdict means. The rest hold variables, the command line and local paths.
const MEANINGFUL: [&str; 8] =
    ["defer", "empty", "fail_fast", "full_refresh", "sample", "target", "warn_error", "which"];

/// Shorter values of variables, such as `prod` or `7`, are no secrets, and occur in SQL by chance.
const MIN_SECRET_LENGTH: usize = 8;

/// Each is searched for in every test's SQL.
const MAX_VARIABLES: usize = 1000;

pub fn secrets(Cleaned { file, manifest, removed }: &mut Cleaned) {
    let mut variables = Vec::new();
    collect_variables(&file["args"]["vars"], &mut variables);
    collect_variables(&file["metadata"]["env"], &mut variables);
    variables.sort_by_key(|value| std::cmp::Reverse(value.len()));
    // dbt renders variables into the SQL, and databases repeat the SQL in their errors.
    let mask = |text: &str| match variables.len() > MAX_VARIABLES {
        true => REMOVED.to_owned(),
        false => variables.iter().fold(text.to_owned(), |text, value| text.replace(value, REMOVED)),
    };

    if let Some(metadata) = file.get_mut("metadata") {
        removed.take(metadata, &["env"]);
    }
    if let Some(args) = file.get_mut("args") {
        removed.take(args, &["vars", "invocation_command"]);
        let kept = args.pick(&[MEANINGFUL.as_slice(), &SELECTION].concat());
        if args.as_object().is_none_or(|all| all.len() > kept.len()) {
            removed.note("args");
        }
        *args = kept.into();
    }
    for result in file.items_mut("results") {
        if !is_check(result) {
            // No attachment shows a model, and hooks can hold credentials.
            *result = result.pick(&["status", "timing", "unique_id"]).into();
        }
        removed.rewrite(result, "compiled_code", mask);
        for name in ["message", "error"] {
            removed.rewrite(result, name, |text| secrets::mask_message(&mask(text)));
        }
    }
    // Node by node, because a test's id may end like the name of a secret.
    for section in manifest.iter_mut().filter_map(Value::as_object_mut).flat_map(|sections| sections.values_mut()) {
        for node in section.as_object_mut().into_iter().flat_map(|nodes| nodes.values_mut()) {
            if let Some(config) = node.get_mut("config") {
                removed.rewrite(config, "where", mask);
            }
            secrets::remove(node, "manifest", removed);
        }
    }
}

pub fn rows(Cleaned { file, manifest, removed }: &mut Cleaned) {
    for result in file.items_mut("results") {
        // A unit test's fixtures are rows, often copied from real ones; its SQL and its message repeat them.
        if id(result).starts_with("unit_test.") {
            removed.take(result, &["compiled_code"]);
        }
        let is_count =
            |text: &str| text.starts_with("Got ") && text.contains(", configured to ") && !text.contains('\n');
        let gave_verdict = matches!(result["status"].as_str(), Some("pass" | "warn" | "fail"));
        for name in ["message", "error"] {
            removed.rewrite(result, name, |text| {
                if gave_verdict && is_count(text) { text.to_owned() } else { message::without_values(text) }
            });
        }
        removed.take(result, &["agate_table"]);
    }
    let unit_tests = manifest.as_mut().and_then(|manifest| manifest.get_mut("unit_tests")?.as_object_mut());
    for test in unit_tests.into_iter().flat_map(|tests| tests.values_mut()) {
        removed.take(test, &["expect", "given"]);
    }
}

fn collect_variables(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) if text.len() >= MIN_SECRET_LENGTH => found.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| collect_variables(item, found)),
        Value::Object(members) => members.values().for_each(|member| collect_variables(member, found)),
        _ => {}
    }
}
