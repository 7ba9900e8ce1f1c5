//! Numbers, times and users' text in sentences.

use itertools::Itertools;

use crate::{Time, run::Counts};

/// `2,208`.
pub fn number(n: u64) -> String {
    n.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// `1 run`, `2,208 runs`, `3 entries`.
pub fn count(n: u64, noun: &str) -> String {
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        _ if n == 1 => format!("1 {noun}"),
        Some(stem) => format!("{} {stem}ies", number(n)),
        None => format!("{} {noun}s", number(n)),
    }
}

/// Whether it could move a cursor or reorder the text around it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shows each unsafe character as `\u{…}`.
pub fn plain_text(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { plain.extend(c.escape_unicode()) } else { plain.push(c) }
    }
    plain
}

/// `7 passed, 1 failed`.
pub fn tally(counts: Counts) -> String {
    let Counts { pass, fail, warn, exception } = counts;
    let parts = [(pass, "passed"), (fail, "failed"), (warn, "warned"), (exception, "gave no verdict")];
    parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{} {what}", number((*n).into()))).join(", ")
}

/// `2026-09-15 06:00:00 UTC`.
pub fn utc(time: Time) -> String {
    time.to_string().replace('T', " ").replace('Z', " UTC")
}
