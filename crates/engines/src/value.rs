//! Tolerant access to an engine's JSON: what is absent or of another type is `None`.

use jiff::Timestamp;
use serde_json::{Map, Value};
use tickmark_evidence::canonical::MAX_SAFE_INTEGER;

pub trait Lenient {
    /// A string that is not blank.
    fn text(&self) -> Option<String>;
    /// Anything that a person set, as text, so that an id of the wrong type is refused later and not overlooked.
    fn label(&self) -> Option<String>;
    /// One string, or a list of them.
    fn texts(&self) -> Vec<String>;
    fn count(&self) -> Option<u64>;
    fn seconds_as_ms(&self) -> Option<u64>;
    /// A time that says its offset from UTC.
    fn time(&self) -> Option<Timestamp>;
    fn items(&self) -> &[Value];
    fn items_mut(&mut self, name: &str) -> &mut [Value];
    /// A copy of those members that are there.
    fn pick(&self, names: &[&str]) -> Map<String, Value>;
    /// A copy of all other members.
    fn omit(&self, names: &[&str]) -> Map<String, Value>;
    /// A number, also one that had to become a string, a boolean or null.
    fn is_figure(&self) -> bool;
}

impl Lenient for Value {
    fn text(&self) -> Option<String> {
        self.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
    }

    fn label(&self) -> Option<String> {
        match self {
            Value::Null | Value::String(_) => self.text(),
            other => Some(other.to_string()),
        }
    }

    fn texts(&self) -> Vec<String> {
        self.text().into_iter().chain(self.items().iter().filter_map(Value::text)).collect()
    }

    fn count(&self) -> Option<u64> {
        self.as_f64().filter(|number| number.fract() == 0.0).and_then(whole)
    }

    fn seconds_as_ms(&self) -> Option<u64> {
        whole((self.as_f64()? * 1000.0).round())
    }

    fn time(&self) -> Option<Timestamp> {
        self.as_str()?.parse().ok()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn items_mut(&mut self, name: &str) -> &mut [Value] {
        self.get_mut(name).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
    }

    fn pick(&self, names: &[&str]) -> Map<String, Value> {
        names.iter().filter_map(|&name| Some((name.to_owned(), self.get(name)?.clone()))).collect()
    }

    fn omit(&self, names: &[&str]) -> Map<String, Value> {
        let others = self.as_object().into_iter().flatten().filter(|(name, _)| !names.contains(&name.as_str()));
        others.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    fn is_figure(&self) -> bool {
        match self {
            Value::String(text) => text.parse::<f64>().is_ok_and(|n| n.is_nan() || n.abs() > MAX_SAFE_INTEGER as f64),
            other => !other.is_array() && !other.is_object(),
        }
    }
}

fn whole(number: f64) -> Option<u64> {
    (0.0..=MAX_SAFE_INTEGER as f64).contains(&number).then_some(number as u64)
}

/// Milliseconds, if both times are known and in order.
pub fn between(start: Option<Timestamp>, end: Option<Timestamp>) -> Option<u64> {
    (end?.as_millisecond() - start?.as_millisecond()).try_into().ok()
}

/// The parts that are there, joined; `None` if there is none.
pub fn join(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> Option<String> {
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(separator))
}
