//! JSON as Python writes it, read without losing a digit.

use std::{borrow::Cow, fmt, io, ops::Range};

use serde::{
    Serialize,
    de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use tickmark_evidence::canonical::MAX_SAFE_INTEGER;

use crate::{
    ReadError, format,
    limits::{MAX_DEPTH, TreeSize},
    openlineage,
};

/// Sets aside logs, SQL and binary files, though they may start with `[2026-…]` or `{{ config`.
pub fn check_start(start: &str) -> Result<(), ReadError> {
    let mut marks = start.chars().filter(|mark| !mark.is_whitespace());
    match (marks.next(), marks.next()) {
        (None, _) | (Some('{'), Some('"' | '}') | None) | (Some('['), Some('{') | None) => Ok(()),
        (Some('{'), Some('\'')) => {
            Err(ReadError::Broken("it is a printed Python dict, not JSON; write it with json.dump".into()))
        }
        _ if start.bytes().all(|byte| byte == 0) => {
            Err(ReadError::Broken("it starts with nothing but zero bytes; have the engine write it again".into()))
        }
        _ => Err(format::unknown()),
    }
}

/// Parses one value, or lines of OpenLineage events as a list. `is_results` tells results with something after them
/// from a log of JSON lines.
pub fn parse(text: &str, is_results: impl Fn(&Value) -> bool) -> Result<(Value, TreeSize), ReadError> {
    let mut size = TreeSize::default();
    let text = standard(text, MAX_DEPTH, &mut size)?;
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Strict>();
    let Some(first) = values.next() else {
        return Err(ReadError::Broken("it is empty; check that the engine finished writing it".into()));
    };
    let Strict(mut first) = first.map_err(|error| malformed(&error))?;
    if openlineage::is_event(&first) {
        let rest = values.map(|value| value.map(|Strict(value)| value).map_err(|error| malformed(&error)));
        first = [Ok(first)].into_iter().chain(rest).collect::<Result<_, _>>()?;
    } else if values.next().is_some() {
        return Err(match is_results(&first) {
            true => ReadError::Broken("more text follows its results; write each run to a file of its own".into()),
            false => format::unknown(),
        });
    }
    first.sort_all_objects();
    Ok((first, size))
}

pub fn malformed(error: &serde_json::Error) -> ReadError {
    ReadError::Broken(match error.is_eof() {
        true => format!("it is cut short at line {}; check that the engine finished writing it", error.line()),
        false => format!("its JSON is malformed ({error}); use the file as the engine wrote it"),
    })
}

/// Members come in the order of their names. It is measured first, as a buffer that grows takes twice the room.
pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    struct Length(usize);
    impl io::Write for Length {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let write = || {
        let mut length = Length(1);
        serde_json::to_writer(&mut length, value)?;
        let mut bytes = Vec::with_capacity(length.0);
        serde_json::to_writer(&mut bytes, value)?;
        bytes.push(b'\n');
        Ok::<_, serde_json::Error>(bytes)
    };
    #[expect(clippy::expect_used, reason = "only parsed JSON is written")]
    write().expect("a value that JSON can hold")
}

/// What [`to_bytes`] wrote.
pub fn from_bytes(bytes: &[u8]) -> Value {
    #[expect(clippy::expect_used, reason = "it was a tree within the limits")]
    serde_json::from_slice::<Strict>(bytes).expect("our own JSON").0
}

/// Quotes the numbers that standard JSON or a double cannot hold, mends lone surrogates, and limits nesting.
///
/// What lies within the first `levels` will become a tree, and is added to `size`, which must stay within its limits.
pub fn standard<'a>(text: &'a str, levels: usize, size: &mut TreeSize) -> Result<Cow<'a, str>, ReadError> {
    let bytes = text.as_bytes();
    let (mut mended, mut copied) = (String::new(), 0);
    let mut replace = |range: Range<usize>, with: &str| {
        if copied == 0 {
            mended.reserve_exact(text.len() + text.len() / 8);
        }
        mended.push_str(&text[copied..range.start]);
        mended.push_str(with);
        copied = range.end;
    };
    let (mut at, mut depth, mut in_string) = (0, 0_usize, false);
    // So far, of the object at each depth. A list has none.
    let mut members = [0; MAX_DEPTH + 1];
    while let Some(&byte) = bytes.get(at) {
        let mut length = 1;
        match byte {
            b'"' => {
                in_string = !in_string;
                size.bytes += if depth <= levels { TreeSize::QUOTE_BYTES } else { 0 };
            }
            b'\\' if in_string => match (code_unit(text, at), code_unit(text, at + 6)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => length = 12,
                (Some(0xD800..=0xDFFF), _) => {
                    length = 6;
                    replace(at..at + length, "\\ufffd");
                }
                _ => length = 2,
            },
            _ if in_string => length = bytes[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\')).count(),
            b'{' | b'[' if depth == MAX_DEPTH => {
                return Err(ReadError::TooLarge(format!(
                    "it nests deeper than the limit of {MAX_DEPTH} levels; flatten the checks' metadata"
                )));
            }
            b'{' | b'[' | b',' => {
                if byte != b',' {
                    depth += 1;
                    members[depth] = 0;
                }
                if depth <= levels {
                    size.bytes += if byte != b'{' && members[depth] == 0 { TreeSize::ITEM_BYTES } else { 0 };
                    size.values += 1;
                    size.objects += usize::from(byte == b'{');
                    size.check()?;
                }
            }
            b':' if depth <= levels => {
                members[depth] += 1;
                size.bytes += TreeSize::member_bytes(members[depth]);
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'-' | b'0'..=b'9' | b'I' | b'N' => {
                length = bytes[at..].iter().take_while(|b| b.is_ascii_alphanumeric() || b"+-.".contains(b)).count();
                let word = &text[at..at + length];
                if needs_quotes(word) {
                    replace(at..at + length, &format!("\"{word}\""));
                }
            }
            _ => {}
        }
        size.bytes += if in_string && depth <= levels { length } else { 0 };
        at += length;
    }
    size.check()?;
    Ok(if copied == 0 { text.into() } else { (mended + &text[copied..]).into() })
}

fn code_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}

fn needs_quotes(word: &str) -> bool {
    let digits = word.strip_prefix('-').unwrap_or(word);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return !digits.parse::<u64>().is_ok_and(|integer| integer <= MAX_SAFE_INTEGER);
    }
    word.parse::<f64>().is_ok_and(|number| !number.is_finite())
}

/// A value in which no object repeats a member: `"success": false, "success": true` must not read as a pass.
struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Self)
    }
}

struct StrictVisitor;

impl<'de> Visitor<'de> for StrictVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Strict(item)) = access.next_element()? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((name, Strict(value))) = access.next_entry::<String, _>()? {
            if members.insert(name, value).is_some() {
                return Err(de::Error::custom("an object repeats a member"));
            }
        }
        Ok(members.into())
    }
}
