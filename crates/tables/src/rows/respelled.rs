//! Signs that a spreadsheet or a locale has respelled a table's values.
//!
//! Cells count as they are written, and the first spelling cannot be told from the file: `46,4` was `46.4`, `46.40` or
//! that very text. So each sign gets a warning, which names a row and a column and never quotes a value.

use std::collections::BTreeMap;

use crate::{date, grid::is_formula_error, shown};

/// `Wednesday, September 30, 2026` fits. No longer cell is a number or a date.
const MAX_VALUE_BYTES: usize = 40;
const TRUTHS: [&str; 6] = ["TRUE", "FALSE", "WAHR", "FALSCH", "VRAI", "FAUX"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Comma,
    Grouped,
    Exponent,
    Date,
    Truth,
    Padded,
    Lookalike,
    Error,
}

impl Sign {
    fn words(self) -> &'static str {
        match self {
            Self::Comma => "a number with a decimal comma or a comma between thousands, like 46,40",
            Self::Grouped => "a number with its thousands set apart or with a unit, like 1 234.50 or 46.40 €",
            Self::Exponent => "a number that a spreadsheet may have rounded, like 1.23E+15",
            Self::Date => "a date or a time as a spreadsheet writes it, like 31.07.2026 or 7/31/2026 6:00",
            Self::Truth => "true or false as a spreadsheet writes it, like TRUE or WAHR",
            Self::Padded => "spaces around its value",
            Self::Lookalike => "a no-break space, a full-width digit, or an accent apart from its letter",
            Self::Error => "a formula's error, like #REF!",
        }
    }

    fn of(text: &str) -> Option<Self> {
        if text.trim().len() < text.len() {
            return Some(Self::Padded);
        }
        let is_lookalike = |c| matches!(c, '\u{a0}' | '\u{202f}' | '０'..='９' | '\u{300}'..='\u{36f}');
        let short = if text.len() <= MAX_VALUE_BYTES { Self::of_short(text) } else { None };
        short.or_else(|| (!text.is_ascii() && text.contains(is_lookalike)).then_some(Self::Lookalike))
    }

    fn of_short(text: &str) -> Option<Self> {
        if is_formula_error(text) {
            return Some(Self::Error);
        }
        if !text.bytes().any(|byte| byte.is_ascii_digit()) {
            return TRUTHS.contains(&text).then_some(Self::Truth);
        }
        Self::of_number(text).or_else(|| is_local_date(text).then_some(Self::Date))
    }

    fn of_number(text: &str) -> Option<Self> {
        let is_unit = |c: char| "€$£%".contains(c);
        let bare = text.trim_matches(|c: char| is_unit(c) || c.is_whitespace() || "-()".contains(c));
        let (digits, exponent) = ["E+", "E-", "e+"].iter().find_map(|it| bare.split_once(it)).unwrap_or((bare, ""));
        let groups = || digits.split(['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}']);
        if !groups().all(is_digits) || !exponent.is_empty() && !is_digits(exponent) {
            return None;
        }
        let marks = groups().count() - 1;
        let are_thousands = groups().skip(1).take(marks.saturating_sub(1)).all(|group| group.len() == 3);
        match () {
            () if !are_thousands => None,
            () if !exponent.is_empty() => Some(Self::Exponent),
            () if digits.contains(',') => Some(Self::Comma),
            () if marks > usize::from(digits.contains('.')) || text.contains(is_unit) => Some(Self::Grouped),
            () => None,
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// By its shape alone, as this is asked of every cell.
fn is_local_date(text: &str) -> bool {
    let mut parts = text.split(['.', '/', '-', ' ', ',']).filter(|part| !part.is_empty()).peekable();
    parts.next_if(|word| word.len() > 3 && !is_digits(word) && date::weekday_named(&word.to_lowercase()).is_some());
    let (Some(first), Some(second), Some(third)) = (parts.next(), parts.next(), parts.next()) else { return false };
    let is_short = |part: &str| part.len() <= 2 && is_digits(part);
    if first.len() == 4 && is_digits(first) {
        let lacks_seconds = text.matches(':').count() == 1;
        return is_short(second) && is_short(third) && (text.as_bytes().get(4) != Some(&b'-') || lacks_seconds);
    }
    let is_either = |part: &str| is_short(part) || date::month_named(&part.to_lowercase()).is_some();
    [2, 4].contains(&third.len()) && is_digits(third) && is_either(first) && is_either(second)
}

/// For each sign, its first row and column, and the number of its cells.
#[derive(Default)]
pub(crate) struct Respelled(BTreeMap<Sign, (u64, String, u64)>);

impl Respelled {
    pub fn look_at(&mut self, row: u64, column: &str, cell: Option<&str>) {
        if let Some(sign) = cell.and_then(Sign::of) {
            self.0.entry(sign).or_insert_with(|| (row, shown(column), 0)).2 += 1;
        }
    }

    /// `outcome` says what follows if the values were respelled.
    pub fn warnings(self, outcome: &str) -> impl Iterator<Item = String> {
        self.0.into_iter().map(move |(sign, (row, column, cells))| {
            let more = if cells > 1 { format!(" (and {} more)", cells - 1) } else { String::new() };
            format!(
                "row {row}, column {column}{more} has {}. If the source does not spell it so, {outcome}; use the \
                 export as it came, not one saved from a spreadsheet",
                sign.words()
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warehouses_spellings_are_no_sign_and_a_spreadsheets_are() {
        for (sign, all) in [
            (None, "|46.40|-7|007|1e-7|true|T100001|2026-09-14|2026-09-14T06:00:00Z|2026-09-14 06:00:00.25 +02:00"),
            (None, "06:00:00|1.2.3|10.0.0.1|1,2,3|Main St 12|Kraków|a, b"),
            (Some(Sign::Comma), "46,40|-0,5|1.234,50|1,234.50|1\u{202f}234,5|46,40 €"),
            (Some(Sign::Grouped), "1 234|1'234.50|1.234.567|$46.40|12%"),
            (Some(Sign::Exponent), "1.23E+15|2,02609E+34|1E-07"),
            (Some(Sign::Date), "14.09.2026|9/14/26 6:00|14-Sep-26|14. Okt 26|Sep 14, 2026|2026/09/14|2026-09-14 06:00"),
            (Some(Sign::Lookalike), "São\u{a0}Paulo|４６|Ko\u{308}ln"),
            (Some(Sign::Error), "#DIV/0!|#NV|#NOM?|#####"),
            (Some(Sign::Truth), "TRUE|FAUX"),
            (Some(Sign::Padded), " a|46.40\u{a0}| "),
        ] {
            all.split('|').for_each(|text| assert_eq!(Sign::of(text), sign, "{text:?}"));
        }
    }
}
