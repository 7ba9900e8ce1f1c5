//! RFC 8785: the one spelling of a JSON value.
//!
//! ```
//! let value = serde_json::json!({"b": 1.0, "a": 9007199254740993_u64});
//! assert_eq!(tickmark_evidence::canonical::to_string(&value), r#"{"a":"9007199254740993","b":1}"#);
//! ```

use serde::Serialize;
use serde_json::Value;

use crate::Digest;

/// The largest integer that a double, and so RFC 8785, holds together with its neighbours.
pub const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The canonical text. Integers that RFC 8785 would round are written as strings.
pub fn to_string(value: &impl Serialize) -> String {
    #[expect(clippy::expect_used, reason = "our types have string keys, and a `Value` holds no NaN")]
    serde_json::to_value(value)
        .and_then(|mut value| {
            protect_integers(&mut value);
            serde_json_canonicalizer::to_string(&value)
        })
        .expect("a value that JSON can hold")
}

pub fn digest(value: &impl Serialize) -> Digest {
    Digest::of(to_string(value))
}

fn protect_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.as_i128().is_some_and(|n| n.unsigned_abs() > MAX_SAFE_INTEGER.into()) => {
            *value = Value::String(number.to_string());
        }
        Value::Array(items) => items.iter_mut().for_each(protect_integers),
        Value::Object(members) => members.values_mut().for_each(protect_integers),
        _ => {}
    }
}

/// The text that a value parsed from canonical bytes had there.
pub fn as_stored(value: &Value) -> String {
    serde_json_canonicalizer::to_string(value).unwrap_or_default()
}
