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
    serde_json::to_value(value).and_then(|value| text_of(&value, 256)).expect("a value that JSON can hold")
}

pub fn digest(value: &impl Serialize) -> Digest {
    Digest::of(to_string(value))
}

/// As [`to_string`], which would copy the tree first, and grow its buffer to twice the `likely_length`.
pub fn of_tree(value: &Value, likely_length: usize) -> String {
    #[expect(clippy::expect_used, reason = "a `Value` holds no NaN")]
    text_of(value, likely_length).expect("a value that JSON can hold")
}

fn text_of(value: &Value, room: usize) -> serde_json::Result<String> {
    let mut text = Vec::with_capacity(room);
    write(value, &mut text)?;
    String::from_utf8(text).map_err(serde::ser::Error::custom)
}

/// `serde_json` spells everything but fractions as RFC 8785 does, many times faster than the canonicalizer.
fn write(value: &Value, text: &mut Vec<u8>) -> serde_json::Result<()> {
    match value {
        Value::Number(number) => match number.as_i128() {
            Some(n) if n.unsigned_abs() > MAX_SAFE_INTEGER.into() => serde_json::to_writer(text, &n.to_string()),
            Some(_) => serde_json::to_writer(text, number),
            None => serde_json_canonicalizer::to_writer(number, text),
        },
        Value::Array(items) => write_each(*b"[]", items, text, write),
        Value::Object(members) => {
            let member = |(key, value): (&String, &Value), text: &mut Vec<u8>| {
                serde_json::to_writer(&mut *text, key)?;
                text.push(b':');
                write(value, text)
            };
            if members.keys().all(|key| key.is_ascii()) && members.keys().is_sorted() {
                return write_each(*b"{}", members, text, member);
            }
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            write_each(*b"{}", members, text, member)
        }
        Value::Null | Value::Bool(_) | Value::String(_) => serde_json::to_writer(text, value),
    }
}

fn write_each<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    text: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>) -> serde_json::Result<()>,
) -> serde_json::Result<()> {
    text.push(open);
    for (n, item) in items.into_iter().enumerate() {
        if n > 0 {
            text.push(b',');
        }
        write(item, text)?;
    }
    text.push(close);
    Ok(())
}

/// The text that a value parsed from canonical bytes had there.
pub fn as_stored(value: &Value) -> String {
    serde_json_canonicalizer::to_string(value).unwrap_or_default()
}
