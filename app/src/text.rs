//! Numbers and users' text, as people read them.

pub use tickmark_evidence::words::{count, number};
use tickmark_evidence::{Time, run::Counts};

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

/// The same for all the text of a page. Attributes and text areas stay, as a form must send back what was typed.
pub(crate) fn plain_page(html: String) -> String {
    if !html.contains(is_unsafe) {
        return html;
    }
    // Outside our own markup `<` is escaped, and so is `>` in attributes.
    let plain = |part: &str| match part.split_once('>') {
        Some((tag, text)) if !tag.starts_with("textarea") => format!("{tag}>{}", plain_text(text)),
        _ => part.into(),
    };
    html.split_inclusive('<').map(plain).collect()
}

/// `7 passed, 1 failed`.
pub fn tally(counts: Counts) -> String {
    let parts = [
        (counts.pass, "passed"),
        (counts.fail, "failed"),
        (counts.warn, "warned"),
        (counts.exception, "gave no verdict"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{} {what}", number((*n).into()))).collect();
    parts.join(", ")
}

/// `2026-09-15 06:00:00 UTC`.
pub fn utc(time: Time) -> String {
    time.to_string().replace('T', " ").replace('Z', " UTC")
}

/// A message such as "there is no such run" as a sentence.
pub fn sentence(text: &str) -> String {
    let mut rest = text.chars();
    let first: String = rest.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{first}{}{}", rest.as_str(), if text.ends_with(['.', '?']) { "" } else { "." })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_as_english() {
        let counted = [count(1, "run"), count(2208, "slot"), count(0, "entry"), count(1_000_000, "day")];
        assert_eq!(counted, ["1 run", "2,208 slots", "0 entries", "1,000,000 days"]);
    }

    #[test]
    fn escapes_and_direction_marks_are_shown() {
        assert_eq!(plain_text("a\u{1b}[2J\u{202e}é\r\n"), "a\\u{1b}[2J\\u{202e}é\\u{d}\n");
    }
}
