//! Secrets and row values in Great Expectations' results.

use serde_json::{Value, json};

use super::{kind, list_name, rows_in, validations};
use crate::{
    clean::{Cleaned, Removed},
    message, secrets,
    shape::{
        META,
        Shape::{self, *},
    },
    value::Lenient,
};

const RUN_ID: Shape = TextOr(&Object(&[("run_name run_time", Single)]));
const EXCEPTION: Shape = Object(&[("exception_message raised_exception", Single)]);

const ENTRY: Shape = Object(&[
    ("description expectation_type severity success type", Single),
    ("exception_info", Object(&[("exception_message raised_exception", Single), ("*", EXCEPTION)])),
    (
        "expectation_config",
        Object(&[("description expectation_type id severity type", Single), ("kwargs", Any), ("meta", META)]),
    ),
    ("kwargs result", Any),
    ("meta", META),
]);

/// Which data was read, and not how it was reached.
const BATCH: Shape = Object(&[
    ("data_asset_name datasource path query reader_method schema schema_name table table_name type", Single),
    ("partitioner_method sampling_method splitter_method", Single),
    (
        "partitioner_kwargs sampling_kwargs splitter_kwargs",
        Object(&[("column_name column_names", Single), ("*", Figure)]),
    ),
    ("reader_options", Object(&[("delimiter encoding header schema sep sheet_name sql table_name", Single)])),
]);

const VALIDATION: Shape = Object(&[
    ("id success suite_name", Single),
    ("expectations results", ENTRY),
    ("evaluation_parameters suite_parameters", Any),
    ("statistics", Object(&[("*", Figure)])),
    (
        "meta",
        Object(&[
            ("checkpoint_id checkpoint_name expectation_suite_name great_expectations_version", Single),
            ("validation_id validation_time", Single),
            (
                "active_batch_definition",
                Object(&[("data_asset_name data_connector_name datasource_name", Single), ("batch_identifiers", Any)]),
            ),
            ("batch_kwargs batch_spec", BATCH),
            ("batch_markers", Object(&[("ge_load_time pandas_data_fingerprint", Single)])),
            ("batch_parameters", Object(&[("day month path year", Single), ("*", Figure)])),
            ("expectation_suite_meta", Object(&[("version", Single)])),
            ("run_id", RUN_ID),
        ]),
    ),
]);

/// Its validations are cleaned one by one.
const CHECKPOINT: Shape = Object(&[
    ("checkpoint_config", Object(&[("name", Single)])),
    ("run_id", RUN_ID),
    ("run_results validation_results", Any),
    ("statistics", Object(&[("*", Figure)])),
    ("success", Single),
]);

pub fn secrets(Cleaned { file, removed, .. }: &mut Cleaned) {
    if file["run_results"].is_object() || file["validation_results"].is_array() {
        let other = if file["run_results"].is_object() { "validation_results" } else { "run_results" };
        removed.take(file, &[other]);
        CHECKPOINT.keep(file, "", removed);
    }
    let entries =
        file.get_mut("run_results").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut());
    for entry in entries.filter(|entry| entry.get("validation_result").is_some()) {
        removed.retain(entry, |name, _| name == "validation_result");
    }
    each_validation(file, |validation| {
        for entry in validation.items_mut(list_name(validation)) {
            remove_printed_exceptions(entry, removed);
            each_exception(entry, |exception| {
                removed.take(exception, &["exception_traceback"]);
                removed.rewrite(exception, "exception_message", secrets::mask_message);
            });
        }
        VALIDATION.keep(validation, "validation", removed);
    });
}

/// `json.dump(…, default=str)` turns an exception into one string, traceback and all.
fn remove_printed_exceptions(entry: &mut Value, removed: &mut Removed) {
    let Some(info) = entry.get_mut("exception_info").and_then(Value::as_object_mut) else { return };
    for (_, exception) in info.iter_mut().filter(|(name, value)| value.is_string() && !name.contains("exception")) {
        *exception = json!({"raised_exception": true});
        removed.note("exception_info");
    }
}

pub fn rows(Cleaned { file, removed, .. }: &mut Cleaned) {
    each_validation(file, |validation| {
        if let Some(meta) = validation.get_mut("meta") {
            remove_frames(meta, removed);
        }
        for entry in validation.items_mut(list_name(validation)) {
            each_exception(entry, |exception| removed.rewrite(exception, "exception_message", message::without_values));
            let kind = kind(entry).unwrap_or_default();
            removed.retain(entry, |name, value| name != "result" || value.is_object());
            if let Some(result) = entry.get_mut("result") {
                if let Some(details) = result.get_mut("details") {
                    // Named apart, so that a reader learns that whole rows were there.
                    removed.take(details, &["unexpected_rows", "value_counts"]);
                }
                removed.retain(result, |name, value| is_measure(&kind, name, value));
            }
        }
    });
}

/// Custom expectations return what they like, so a member stays only if it is known to be no row value.
fn is_measure(kind: &str, name: &str, value: &Value) -> bool {
    let of_schema = kind.starts_with("expect_table_columns_to_match")
        || ["_to_be_of_type", "_to_be_in_type_list", "column_type_to_be"].iter().any(|end| kind.ends_with(end));
    match name {
        "details" => kind.starts_with("expect_table_columns_to_match"),
        "observed_value" if of_schema => true,
        "observed_value" if kind.contains("distinct_values") || kind.contains("most_common_value") => false,
        "observed_value" => match kind {
            "expect_column_quantile_values_to_be_between" => {
                value.as_object().is_some_and(|lists| lists.values().all(is_list_of_figures))
            }
            "expect_table_row_count_to_equal_other_table" => {
                value.as_object().is_some_and(|counts| counts.values().all(Value::is_figure))
            }
            // The latest date is how freshness is checked; the last of a column of names is a name.
            "expect_column_max_to_be_between" | "expect_column_min_to_be_between" => {
                value.is_figure() || is_date(value)
            }
            _ => value.is_figure() || rows_in(value).is_some(),
        },
        _ => value.is_figure(),
    }
}

fn is_list_of_figures(list: &Value) -> bool {
    list.as_array().is_some_and(|items| items.iter().all(Value::is_figure))
}

fn is_date(value: &Value) -> bool {
    let is_part = |byte: u8| byte.is_ascii_digit() || b"-:.+TZ ".contains(&byte);
    value.as_str().is_some_and(|text| {
        text.bytes().all(is_part) && matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..])
    })
}

/// A batch made from a data frame can carry the frame.
fn remove_frames(value: &mut Value, removed: &mut Removed) {
    removed.take(value, &["batch_data", "dataframe"]);
    value.as_object_mut().into_iter().flat_map(|members| members.values_mut()).for_each(|v| remove_frames(v, removed));
}

fn each_validation(file: &mut Value, mut clean: impl FnMut(&mut Value)) {
    for pointer in validations(file) {
        file.pointer_mut(&pointer).map(&mut clean);
    }
}

fn each_exception(entry: &mut Value, mut clean: impl FnMut(&mut Value)) {
    let Some(info) = entry.get_mut("exception_info") else { return };
    clean(info);
    info.as_object_mut().into_iter().flat_map(|members| members.values_mut()).for_each(clean);
}
