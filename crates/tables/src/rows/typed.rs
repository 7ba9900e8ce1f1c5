//! The text of Parquet's typed values.

use jiff::{SignedDuration, civil};
use num_bigint::BigInt;

/// Far above the 76 digits of the widest decimal in use.
const MAX_SCALE: usize = 1000;

/// With as many decimal places as its type has.
pub fn decimal(unscaled: BigInt, scale: i32) -> Option<String> {
    let scale = usize::try_from(scale).ok().filter(|scale| *scale <= MAX_SCALE)?;
    let digits = format!("{:0>1$}", unscaled.magnitude().to_string(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let (sign, point) = (if unscaled < BigInt::ZERO { "-" } else { "" }, if scale > 0 { "." } else { "" });
    Some(format!("{sign}{whole}{point}{fraction}"))
}

/// The fewest digits that give the value back, with a decimal point and no exponent.
pub fn float(value: impl ToString) -> String {
    match value.to_string() {
        text if text.ends_with("inf") => text.replace("inf", "Infinity"),
        text if text == "NaN" || text.contains('.') => text,
        text => text + ".0",
    }
}

fn after_1970(nanoseconds: i128) -> Option<civil::DateTime> {
    let seconds = i64::try_from(nanoseconds / 1_000_000_000).ok()?;
    let since = SignedDuration::new(seconds, (nanoseconds % 1_000_000_000) as i32);
    civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since).ok()
}

pub const DAY_NANOSECONDS: i128 = 86_400_000_000_000;

pub fn date(days: i32) -> Option<String> {
    Some(after_1970(i128::from(days) * DAY_NANOSECONDS)?.date().to_string())
}

/// A fraction of a second has no zeros at its end.
pub fn time(nanoseconds: i128) -> Option<String> {
    after_1970(nanoseconds).filter(|_| (0..DAY_NANOSECONDS).contains(&nanoseconds)).map(|it| it.time().to_string())
}

pub fn timestamp(nanoseconds: i128) -> Option<String> {
    after_1970(nanoseconds).map(|it| format!("{} {}", it.date(), it.time()))
}

pub fn uuid(bytes: &[u8]) -> Option<String> {
    let hex = hex::encode(<[u8; 16]>::try_from(bytes).ok()?);
    Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}
