//! JSON as another emitter wrote it. Numbers keep their digits, and Python's bare `NaN` and `Infinity` are numbers.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::canonical::MAX_SAFE_INTEGER;

/// Far above any record, and far below the stack.
const MAX_DEPTH: usize = 64;
const SPACE: [char; 4] = [' ', '\t', '\n', '\r'];
const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

#[derive(Debug)]
pub enum Json {
    /// `true`, `false` or `null`.
    Plain(Value),
    Text(String),
    Integer(String),
    Float(f64),
    NotFinite(String),
    List(Vec<Json>),
    Object(BTreeMap<String, Json>),
}

fn eat(rest: &mut &str, sign: char) -> bool {
    rest.trim_start_matches(SPACE).strip_prefix(sign).map(|after| *rest = after).is_some()
}

/// Calls `item` for each item up to `end`.
fn items(rest: &mut &str, end: char, mut item: impl FnMut(&mut &str) -> Option<()>) -> Option<()> {
    let mut is_first = true;
    while !eat(rest, end) {
        (std::mem::take(&mut is_first) || eat(rest, ',')).then_some(())?;
        item(rest)?;
    }
    Some(())
}

fn string(rest: &mut &str) -> Option<String> {
    let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<String>();
    let text = stream.next()?.ok()?;
    *rest = rest.get(stream.byte_offset()..)?;
    Some(text)
}

fn value(rest: &mut &str, depth: usize) -> Option<Json> {
    let depth = depth.checked_sub(1)?;
    *rest = rest.trim_start_matches(SPACE);
    if eat(rest, '[') {
        let mut list = Vec::new();
        items(rest, ']', |rest| value(rest, depth).map(|item| list.push(item)))?;
        return Some(Json::List(list));
    }
    if eat(rest, '{') {
        let mut members = BTreeMap::new();
        items(rest, '}', |rest| {
            let name = string(rest).filter(|_| eat(rest, ':'))?;
            // Two readers could each take another of two members of one name.
            members.insert(name, value(rest, depth)?).is_none().then_some(())
        })?;
        return Some(Json::Object(members));
    }
    if rest.starts_with('"') {
        return string(rest).map(Json::Text);
    }
    let word;
    (word, *rest) = rest.split_at(rest.find(|c| SPACE.contains(&c) || ",]}".contains(c)).unwrap_or(rest.len()));
    if NOT_FINITE.contains(&word) {
        return Some(Json::NotFinite(word.into()));
    }
    match serde_json::from_str(word).ok()? {
        Value::Number(number) if word.contains(['.', 'e', 'E']) => number.as_f64().map(Json::Float),
        Value::Number(_) => Some(Json::Integer(word.into())),
        plain => Some(Json::Plain(plain)),
    }
}

impl Json {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut rest = str::from_utf8(bytes).ok()?;
        value(&mut rest, MAX_DEPTH).filter(|_| rest.trim_matches(SPACE).is_empty())
    }

    /// With the numbers that a double cannot hold as strings, as in our own records.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Plain(value) => value.clone(),
            Self::Text(text) | Self::NotFinite(text) => text.as_str().into(),
            Self::Integer(digits) => (digits.parse::<i64>().ok().filter(|n| n.unsigned_abs() <= MAX_SAFE_INTEGER))
                .map_or_else(|| digits.as_str().into(), Value::from),
            Self::Float(number) => (*number).into(),
            Self::List(list) => list.iter().map(Self::to_value).collect(),
            Self::Object(members) => members.iter().map(|(name, it)| (name.clone(), it.to_value())).collect(),
        }
    }

    /// For RFC 8785. The error is a number that its form would not hold exactly, so that no MAC vouches for it.
    pub fn to_doubles(&self) -> Result<Value, &str> {
        match self {
            Self::NotFinite(word) => Err(word),
            Self::Integer(digits) => (digits.parse::<f64>().ok().map(Value::from))
                .filter(|double| crate::canonical::as_stored(double) == *digits)
                .ok_or(digits),
            Self::List(list) => list.iter().map(Self::to_doubles).collect(),
            Self::Object(members) => members.iter().map(|(name, it)| Ok((name.clone(), it.to_doubles()?))).collect(),
            _ => Ok(self.to_value()),
        }
    }
}
