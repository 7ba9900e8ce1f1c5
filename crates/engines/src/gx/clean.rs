//! Secrets and row values in Great Expectations' results.

use serde_json::{Value, json};

use super::{kind, list_name, validations};
use crate::{
    clean::{Cleaned, Removed},
    message, secrets,
    value::Lenient,
};

pub fn secrets(Cleaned { file, removed, .. }: &mut Cleaned) {
    // Actions and their results hold webhooks, mail passwords and signed links.
    if let Some(config) = file.get_mut("checkpoint_config") {
        removed.retain(config, |name, _| name == "name");
    }
    for entry in file.get_mut("run_results").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut())
    {
        removed.take(entry, &["actions_results"]);
    }
    each_validation(file, |validation| {
        for entry in validation.items_mut(list_name(validation)) {
            remove_printed_exceptions(entry, removed);
            each_exception(entry, |exception| {
                removed.take(exception, &["exception_traceback"]);
                removed.rewrite(exception, "exception_message", secrets::mask_message);
            });
        }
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
            removed.take(entry, &["rendered_content"]);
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
            _ => value.is_figure(),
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
