//! What a matrix says of a control beside its schedule. An odd value here is a warning, and stops no import.

use tickmark_evidence::definition::About;

use super::{
    columns::{Column, squeezed},
    entry::Entry,
    report::Report,
    values,
};
use crate::{shown, tree::Value};

/// Several pages. A definition is sent to every reader of its log.
const MAX_CHARS: usize = 10_000;
/// Two lines of a heading.
const MAX_TITLE_CHARS: usize = 160;
const RETIRED: &str = "retired inactive obsolete archived decommissioned removed deleted discontinued superseded \
                       deactivated terminated notactive";

/// The distinct texts of a column, over all of the control's rows.
fn texts(entry: &Entry, column: Column, split: fn(&str) -> Vec<&str>, report: &mut Report) -> Vec<String> {
    let own = match entry.value(column) {
        Some(Value::Text(text)) => vec![text.as_str()],
        Some(Value::List(items)) => items.iter().filter_map(|it| values::single(&it.value).ok()).collect(),
        Some(Value::Map(_)) => {
            report.warn(entry.about(column, "is not text, and is ignored"));
            Vec::new()
        }
        Some(Value::Null) | None => Vec::new(),
    };
    let more = entry.more.iter().filter(|(it, _)| *it == column).map(|(_, text)| text.as_str());
    let mut all = Vec::new();
    for text in own.into_iter().chain(more).flat_map(split).take(values::MAX_ITEMS) {
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
        let whole = words.collect::<Vec<_>>().join(" ");
        let kept = cut(&whole, MAX_CHARS);
        if kept != whole {
            report.warn(entry.about(column, &format!("is kept only up to {MAX_CHARS} characters")));
        }
        if !kept.is_empty() && !values::means_nothing(&kept) && !all.contains(&kept) {
            all.push(kept);
        }
    }
    all
}

fn cut(text: &str, chars: usize) -> String {
    let Some((end, _)) = text.char_indices().nth(chars) else { return text.into() };
    format!("{}…", text[..end].rsplit_once(' ').map_or(&text[..end], |(words, _)| words))
}

/// For a control that has a description and no title: its first sentences.
pub fn title_of(description: &str) -> String {
    let start = cut(description, MAX_TITLE_CHARS);
    match start.rfind(". ").filter(|at| start != description && *at > MAX_TITLE_CHARS / 4) {
        Some(at) => start[..=at].into(),
        None => start,
    }
}

fn is_key(text: &str) -> Option<bool> {
    match squeezed(text).trim_end_matches("control") {
        "key" | "k" | "x" | "primary" | "soxkey" | "significant" => Some(true),
        "nonkey" | "notkey" | "nk" | "secondary" | "standard" | "nonsignificant" => Some(false),
        _ if values::is_tick(text) => Some(true),
        _ => values::yes_or_no(text).ok(),
    }
}

/// A column that the file lacks stays as it was `before`.
pub fn read(entry: &Entry, before: Option<&About>, report: &mut Report) -> About {
    let mut about = before.cloned().unwrap_or_default();
    let joined = |all: Vec<String>, mark: &str| (!all.is_empty()).then(|| all.join(mark));
    for &column in entry.fields.keys().filter(|it| it.is_attribute()) {
        let split: fn(&str) -> Vec<&str> = match column {
            Column::Assertions => |text| text.split([',', ';', '\n', '|']).collect(),
            _ => |text| vec![text],
        };
        let all = texts(entry, column, split, report);
        match column {
            Column::Description => about.description = joined(all, " "),
            Column::Risks => about.risks = all,
            Column::Assertions => about.assertions = all,
            Column::Process => about.process = joined(all, "; "),
            Column::Nature => about.nature = joined(all, "; "),
            Column::Key => {
                for text in all.iter().filter(|it| is_key(it).is_none()) {
                    report.warn(format!(
                        "{}, key: {} is neither key nor non-key, and is ignored",
                        entry.place,
                        shown(text)
                    ));
                }
                // Key for one of its risks, it is a key control.
                about.key = all.iter().filter_map(|it| is_key(it)).max();
            }
            _ => {}
        }
    }
    about
}

/// Whether the row says that the control is retired, or that it is not. A status may also be a test's result.
pub fn is_retired(entry: &Entry) -> Option<bool> {
    let by_status = entry.text(Column::Status).map(squeezed).and_then(|status| match status.as_str() {
        "active" | "monitor" | "live" | "operating" => Some(false),
        _ => RETIRED.split(' ').any(|word| status.starts_with(word)).then_some(true),
    });
    by_status.max(entry.text(Column::Active).and_then(|it| values::yes_or_no(it).ok()).map(|active| !active))
}
