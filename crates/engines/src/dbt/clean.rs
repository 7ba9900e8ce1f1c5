//! Secrets and row values in dbt's files.

use serde_json::Value;

use super::{id, is_check, is_freshness, status, unrun_in};
use crate::{
    clean::{Cleaned, REMOVED, Removed},
    message, secrets,
    shape::{
        META,
        Shape::{self, *},
    },
    value::Lenient,
};

/// Arguments that say which nodes ran.
pub const SELECTION: [&str; 3] = ["exclude", "select", "selector"];

/// Arguments that bear on what a verdict means. The rest hold variables, the command line and local paths.
const MEANINGFUL: [&str; 9] =
    ["command", "defer", "empty", "fail_fast", "full_refresh", "sample", "target", "warn_error", "which"];

const FRESHNESS: Shape = Object(&[("error_after warn_after", Object(&[("count period", Single)])), ("filter", Single)]);

const RESULT: Shape = Object(&[
    ("compiled compiled_code error execution_time failures max_loaded_at max_loaded_at_time_ago_in_s message", Single),
    ("relation_name resource_type snapshotted_at status thread_id unique_id", Single),
    ("adapter_response", Object(&[("_message code job_id message query_id", Single), ("*", Figure)])),
    ("agate_table", Any),
    ("criteria", FRESHNESS),
    ("timing", Object(&[("completed_at name started_at", Single)])),
]);

const FILE: Shape = Object(&[
    ("args", Object(&[("sample", TextOr(&Object(&[("end start", Single)]))), ("*", Single)])),
    ("elapsed_time", Single),
    (
        "metadata",
        Object(&[("dbt_schema_version dbt_version generated_at invocation_id invocation_started_at", Single)]),
    ),
    ("results", RESULT),
]);

pub const NODE: Shape = Object(&[
    ("alias attached_node column_name database description identifier loaded_at_field loaded_at_query model", Single),
    ("name original_file_path package_name raw_code resource_type schema source_name tags unique_id", Single),
    ("checksum", TextOr(&Object(&[("checksum name", Single)]))),
    (
        "config",
        Object(&[
            ("enabled error_if fail_calc limit loaded_at_field loaded_at_query severity tags warn_if where", Single),
            ("store_failures store_failures_as", Single),
            ("freshness", FRESHNESS),
            ("meta", META),
        ]),
    ),
    ("depends_on", Object(&[("macros nodes", Single)])),
    ("expect given", Any),
    ("freshness", FRESHNESS),
    ("meta source_meta", META),
    ("test_metadata", Object(&[("name namespace", Single), ("kwargs", Any)])),
]);

/// Shorter values of variables, such as `prod` or `7`, are no secrets, and occur in SQL by chance.
const MIN_SECRET_LENGTH: usize = 8;

/// Each is searched for in every test's SQL.
const MAX_VARIABLES: usize = 1000;

pub fn secrets(Cleaned { file, manifest, removed, .. }: &mut Cleaned) {
    let mut variables = Vec::new();
    collect_variables(&file["args"]["vars"], &mut variables);
    collect_variables(&file["metadata"]["env"], &mut variables);
    variables.sort_by_key(|value| std::cmp::Reverse(value.len()));
    // dbt renders variables into the SQL, and databases repeat the SQL in their errors.
    let mask = |text: &str| match variables.len() > MAX_VARIABLES {
        true => REMOVED.to_owned(),
        false => variables.iter().fold(text.to_owned(), |text, value| text.replace(value, REMOVED)),
    };

    if let Some(args) = file.get_mut("args") {
        removed.take(args, &["vars", "invocation_command"]);
        let kept = args.pick(&[MEANINGFUL.as_slice(), &SELECTION].concat());
        if args.as_object().is_none_or(|all| all.len() > kept.len()) {
            removed.note("args");
        }
        *args = kept.into();
    }
    let are_all_checks = is_freshness(file);
    for result in file.items_mut("results").iter_mut().filter(|result| !are_all_checks && !is_check(id(result))) {
        // No attachment shows a model, and hooks can hold credentials.
        *result = result.pick(&["status", "timing", "unique_id"]).into();
    }
    FILE.keep(file, "", removed);
    for result in file.items_mut("results") {
        removed.rewrite(result, "compiled_code", mask);
        for name in ["message", "error"] {
            removed.rewrite(result, name, |text| secrets::mask_message(&mask(text)));
        }
        if let Some(response) = result.get_mut("adapter_response") {
            removed.mask(response, &["_message", "message"]);
        }
    }
    if let Some(nodes) = manifest {
        self::manifest(nodes, &mask, removed);
    }
}

/// Node by node, because a test's id may end like the name of a secret.
pub fn manifest(manifest: &mut Value, mask: &dyn Fn(&str) -> String, removed: &mut Removed) {
    for (name, section) in manifest.as_object_mut().into_iter().flatten() {
        let shape = if name == "metadata" { Single } else { NODE };
        for node in section.as_object_mut().into_iter().flat_map(|nodes| nodes.values_mut()) {
            shape.keep(node, "manifest", removed);
            if let Some(config) = node.get_mut("config") {
                removed.rewrite(config, "where", mask);
            }
            removed.mask(node, &["description"]);
            secrets::remove(node, "manifest", removed);
        }
    }
}

pub fn rows(Cleaned { file, manifest, removed, .. }: &mut Cleaned) {
    for result in file.items_mut("results") {
        // A unit test's fixtures are rows, often copied from real ones; its SQL and its message repeat them.
        if id(result).starts_with("unit_test.") {
            removed.take(result, &["compiled_code"]);
        }
        let is_count =
            |text: &str| text.starts_with("Got ") && text.contains(", configured to ") && !text.contains('\n');
        let status = status(result);
        let gave_verdict = matches!(&*status, "pass" | "warn" | "fail");
        for name in ["message", "error"] {
            removed.rewrite(result, name, |text| match unrun_in(text).filter(|_| status == "pass") {
                Some(mark) => mark.into(),
                None if gave_verdict && is_count(text) => text.into(),
                None => message::without_values(text),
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
