//! Error messages without row values.
//!
//! A database quotes the cell that it could not convert, with or without quotation marks, and each in its own way. So
//! nothing is searched for: a message keeps the words that error messages are made of, and loses all others.

use std::{collections::HashSet, sync::LazyLock};

use regex_lite::Regex;

use crate::{address, clean::REMOVED, secrets::pattern};

/// The cause is at the top; what follows is SQL or a stack.
const MAX_LINES: usize = 6;
const MAX_WORDS_IN_LINE: usize = 80;

pub const QUOTES: [char; 3] = ['\'', '"', '`'];

static VOCABULARY: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("vocabulary.txt").split_whitespace().collect());

/// Words after which a database names part of a schema.
const BEFORE_A_NAME: [&str; 12] = [
    "column",
    "database",
    "dataset",
    "function",
    "identifier",
    "model",
    "name",
    "object",
    "relation",
    "schema",
    "table",
    "test",
];

/// First words of lines that hold SQL, a stack, a row, or other checks' columns.
const NOISE: [&str; 12] = [
    "[parameters",
    "[sql",
    "and",
    "candidate",
    "detail",
    "from",
    "hint",
    "line",
    "original",
    "select",
    "where",
    "with",
];

/// The message with only common words, hosts and the names of columns and tables.
pub fn without_values(text: &str) -> String {
    filter(text, true)
}

/// The same without names, for a message that every control of the file will see.
pub fn without_names(text: &str) -> String {
    filter(text, false)
}

/// For a message that a person wrote, perhaps around a database's: only what is in quotation marks goes.
pub fn without_quoted(text: &str) -> String {
    let lines = text.lines().map(|line| {
        let mut words: Vec<_> = line.split_whitespace().collect();
        let opens = |at: &usize| {
            let word = words[*at];
            let quoted = word.split(['(', '[', '{', '=', ':']).any(|piece| piece.starts_with(QUOTES));
            (quoted || word.contains(")=(")) && !(*at > 0 && is_name(words[at - 1], word))
        };
        if let Some(first) = (0..words.len()).find(opens) {
            // To the last mark, since a cell may hold marks of its own; to the end if something stays open.
            let closes =
                |at: &usize| words[*at].trim_end_matches(['.', ',', ':', ';', ')', ']', '}']).ends_with(QUOTES);
            let last =
                (first..words.len()).rfind(|at| closes(at) || opens(at)).filter(closes).unwrap_or(words.len() - 1);
            words.splice(first..=last, [REMOVED]);
        }
        words.join(" ")
    });
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// The text without terminal escapes and other control characters.
pub fn without_escapes(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*)"));
    let mut text = if text.contains('\x1b') { ESCAPE.replace_all(text, "").into_owned() } else { text.to_owned() };
    text.retain(|c| !c.is_control() || c == '\n' || c == '\t');
    text
}

fn filter(text: &str, names: bool) -> String {
    let lines: Vec<_> = text.lines().filter_map(|line| filter_line(line, names)).take(MAX_LINES).collect();
    if lines.is_empty() && !text.trim().is_empty() { REMOVED.into() } else { lines.join("\n") }
}

fn filter_line(line: &str, names: bool) -> Option<String> {
    if NOISE.contains(&bare(line.split_whitespace().next()?).as_str()) {
        return None;
    }
    let (mut kept, mut previous) = (Vec::new(), "");
    for word in line.split_whitespace().take(MAX_WORDS_IN_LINE) {
        if VOCABULARY.contains(bare(word).as_str())
            || is_error_class(word)
            || address::is_host_alone(word)
            || names && is_name(previous, word)
        {
            kept.push(word);
        } else if kept.last() != Some(&REMOVED) {
            kept.push(REMOVED);
        }
        previous = kept.last().copied().unwrap_or_default();
    }
    let telling = kept.iter().filter(|word| **word != REMOVED).count() > 1 || kept.iter().any(|w| is_error_class(w));
    telling.then(|| kept.join(" "))
}

fn unpunctuated(word: &str) -> &str {
    word.trim_matches(['.', ',', ':', ';', '!', '?', '(', ')'])
}

fn bare(word: &str) -> String {
    unpunctuated(word).to_lowercase()
}

/// `ValueError:`, `(psycopg2.errors.UndefinedColumn)`.
fn is_error_class(word: &str) -> bool {
    let word = unpunctuated(word);
    word.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c))
        && (word.ends_with("Error") || word.ends_with("Exception") || word.contains(".errors."))
}

fn is_name(previous: &str, word: &str) -> bool {
    let word = unpunctuated(word);
    let unquoted = word.strip_prefix(QUOTES).and_then(|word| word.strip_suffix(QUOTES));
    let name = unquoted.unwrap_or(word);
    BEFORE_A_NAME.contains(&bare(previous).as_str())
        && (unquoted.is_some() || name.contains('_'))
        && name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c))
}
