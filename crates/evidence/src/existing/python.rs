//! What Python's `json.dumps(value, sort_keys=True)` writes.

use serde_json::Value;

use super::json::Json;

#[derive(Clone, Copy)]
pub struct Dumps {
    pub is_compact: bool,
    /// Python sorts a dictionary's integer keys as numbers, before it writes them as text.
    pub has_integer_keys: bool,
}

impl Dumps {
    pub fn of(self, json: &Json) -> String {
        let (comma, colon) = if self.is_compact { (",", ":") } else { (", ", ": ") };
        match json {
            Json::Plain(value) => value.to_string(),
            Json::Integer(word) | Json::NotFinite(word) => word.clone(),
            Json::Text(text) => quoted(text),
            Json::Float(number) => float(*number),
            Json::List(list) => format!("[{}]", Vec::from_iter(list.iter().map(|it| self.of(it))).join(comma)),
            Json::Object(members) => {
                let mut members = Vec::from_iter(members);
                if self.has_integer_keys && members.iter().all(|(name, _)| name.parse::<i128>().is_ok()) {
                    members.sort_by_key(|(name, _)| name.parse::<i128>().ok());
                }
                let members = members.iter().map(|(name, it)| format!("{}{colon}{}", quoted(name), self.of(it)));
                format!("{{{}}}", Vec::from_iter(members).join(comma))
            }
        }
    }
}

fn quoted(text: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    Value::from(text).to_string().encode_utf16().map(escaped).collect()
}

/// `repr`. The digits come from `serde_json`, which breaks a tie as Python does; Rust's own formatting does not.
fn float(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let shortest = Value::from(number.abs()).to_string();
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((&shortest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let zeros = all.len() - all.trim_start_matches('0').len();
    let exponent = exponent.parse::<i64>().unwrap_or(0) + whole.len() as i64 - zeros as i64 - 1;
    let digits = all.trim_matches('0');
    let Some((first, rest)) = digits.split_at_checked(1) else { return format!("{sign}0.0") };
    let places = exponent.unsigned_abs() as usize;
    match exponent {
        -4..0 => format!("{sign}0.{}{digits}", "0".repeat(places - 1)),
        0..16 if rest.len() <= places => format!("{sign}{first}{rest:0<places$}.0"),
        0..16 => format!("{sign}{first}{}.{}", &rest[..places], &rest[places..]),
        _ => format!("{sign}{first}{}{rest}e{exponent:+03}", if rest.is_empty() { "" } else { "." }),
    }
}
