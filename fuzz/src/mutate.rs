//! Changes JSON value by value. Changed bytes alone would seldom get past the JSON parser to what we wrote.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

const ODD: &str = r#"[null, true, false, 0, -1, 0.5, 1e308, 4294967295, 9007199254740993, -9223372036854775808,
    "", " ", "é", ".", "a.b", "NaN", "1970-01-01T00:00:00Z", "9999-12-30T00:00:00Z", [], [null], [[]], {}, [{}]]"#;

struct Dice(DefaultHasher);

impl Dice {
    fn below(&mut self, sides: usize) -> usize {
        sides.hash(&mut self.0);
        self.0.finish() as usize % sides
    }

    /// Any value within `value`, or itself.
    fn pick<'a>(&mut self, value: &'a mut Value) -> &'a mut Value {
        let count = value.as_array().map(Vec::len).or(value.as_object().map(|it| it.len())).unwrap_or(0);
        if count == 0 || self.below(6) == 0 {
            return value;
        }
        let at = self.below(count);
        match value {
            Value::Array(items) => self.pick(&mut items[at]),
            Value::Object(members) => self.pick(members.values_mut().nth(at).unwrap()),
            other => other,
        }
    }
}

fn changed_text(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let (size, most) = (bytes.len(), bytes.len() + 32);
    bytes.resize(most, 0);
    let size = libfuzzer_sys::fuzzer_mutate(&mut bytes, size, most);
    String::from_utf8_lossy(&bytes[..size]).into()
}

/// `None` for what is neither JSON nor JSON Lines, and one time in four, so that broken JSON is tried too.
pub fn json(bytes: &[u8], seed: u32) -> Option<String> {
    let mut dice = Dice(DefaultHasher::new());
    seed.hash(&mut dice.0);
    let lines = serde_json::Deserializer::from_slice(bytes).into_iter().collect::<Result<Vec<Value>, _>>();
    let mut lines = lines.ok().filter(|lines| !lines.is_empty() && dice.below(4) > 0)?;
    let at = dice.below(lines.len());
    let other = dice.pick(&mut lines[at]).clone();
    match (dice.pick(&mut lines[at]), dice.below(4)) {
        (Value::String(text), 0 | 1) => *text = changed_text(text),
        (Value::Array(items), 0) if !items.is_empty() => items.push(items[dice.below(items.len())].clone()),
        (Value::Array(items), 1) => items.truncate(items.len() / 2),
        (Value::Object(members), 0 | 1) => members.retain(|_, _| dice.below(5) > 0),
        (place, 2) => *place = other,
        (place, _) => {
            let mut odd: Vec<Value> = serde_json::from_str(ODD).ok()?;
            *place = odd.swap_remove(dice.below(odd.len()));
        }
    }
    Some(Vec::from_iter(lines.iter().map(Value::to_string)).join("\n"))
}
