//! Numbers and users' text, as people read them.

pub use tickmark_evidence::words::{count, is_unsafe, number, plain_text, tally, utc};
use tickmark_evidence::{Time, time::DAY};

/// [`plain_text`] for all the text of a page. Attributes and text areas stay, as a form must send back what was typed.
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

/// The name under which a download is saved.
pub(crate) fn saved_name(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().trim_start_matches('.');
    name.replace(|c: char| c.is_control() || is_unsafe(c) || "\"*:<>?|".contains(c), "_")
}

/// The start of some access as it was entered: a day, or else a time.
pub fn first_day(opens: Time) -> String {
    day_or_time(opens, 0)
}

/// The end of some access as it was entered: its last day, or else a time.
pub fn last_day(closes: Time) -> String {
    day_or_time(closes, -DAY)
}

fn day_or_time(time: Time, shift: i64) -> String {
    if time.second() % DAY == 0 { time.plus(shift).timestamp().strftime("%Y-%m-%d").to_string() } else { utc(time) }
}

/// A message such as "there is no such run" as a sentence. An e-mail address keeps its case.
pub fn sentence(text: &str) -> String {
    let (mut rest, is_address) = (text.chars(), text.split(' ').next().is_some_and(|word| word.contains('@')));
    let first: String = rest.by_ref().take((!is_address).into()).flat_map(char::to_uppercase).collect();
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
