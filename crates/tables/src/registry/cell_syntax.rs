//! Rules in one cell: `engine=dbt, dataset=*.fct_*; tag=sox`. A comma is "and"; a semicolon starts the next rule.

use crate::shown;

/// Word processors and phones curl quotes as they are typed.
const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’'), ('„', '“')];
const ENDS: [char; 3] = [',', ';', '\n'];

#[derive(Debug)]
pub struct Condition {
    /// `None` for a bare word.
    pub key: Option<String>,
    pub glob: String,
}

/// The conditions of each rule. Stray separators are passed over.
pub fn parse(text: &str, is_key: fn(&str) -> bool) -> Result<Vec<Vec<Condition>>, String> {
    let (mut rules, mut rule, mut rest) = (Vec::new(), Vec::new(), text);
    let mut parted_by_line = false;
    loop {
        let next = rest.trim_start_matches(|c: char| c.is_whitespace() || ENDS.contains(&c));
        let gap = &rest[..rest.len() - next.len()];
        if (gap.contains(';') || next.is_empty()) && !rule.is_empty() {
            if parted_by_line && rule.iter().any(|condition: &Condition| condition.key.is_some()) {
                return Err("has a line break that could mean \"and\" or \"or\"; \
                            end the line with a comma for \"and\", or a semicolon for \"or\""
                    .into());
            }
            rules.push(std::mem::take(&mut rule));
            parted_by_line = false;
        }
        if next.is_empty() {
            return Ok(rules);
        }
        parted_by_line |= !rule.is_empty() && !gap.contains(',');
        let (condition, after) = condition(next, is_key)?;
        rule.push(condition);
        rest = after;
    }
}

fn condition(text: &str, is_key: fn(&str) -> bool) -> Result<(Condition, &str), String> {
    let blank = |c: char| c.is_whitespace() && c != '\n';
    let quote_at = |text: &str| QUOTES.into_iter().find(|(open, _)| text.starts_with(*open));
    let until_end = |text: &str| text.find(ENDS).unwrap_or(text.len());
    let (key, value) = match text[..until_end(text)].find(['=', ':']).filter(|_| quote_at(text).is_none()) {
        Some(at) => (Some(text[..at].trim().to_owned()), text[at + 1..].trim_start_matches(blank)),
        None => (None, text),
    };
    if let Some((open, close)) = quote_at(value) {
        let (glob, rest) =
            quoted(&value[open.len_utf8()..], close).ok_or("has a quote that is not closed; close it")?;
        if !rest[..until_end(rest)].trim().is_empty() {
            return Err(format!("goes on after the quoted {}; put a comma or a semicolon there", shown(&glob)));
        }
        return Ok((Condition { key, glob }, rest));
    }
    let (glob, rest) = value.split_at(until_end(value));
    let mut before_signs = glob.split(['=', ':']).rev().skip(1);
    if glob.starts_with('=') || before_signs.any(|before| before.split_whitespace().last().is_some_and(is_key)) {
        return Err(format!(
            "has a second condition or sign within {}; put a comma between conditions, or quotes around the glob",
            shown(glob)
        ));
    }
    Ok((Condition { key, glob: glob.trim().into() }, rest))
}

/// The text up to the closing quote, in which a doubled quote is one, and what follows.
fn quoted(mut text: &str, close: char) -> Option<(String, &str)> {
    let mut inside = String::new();
    loop {
        let (part, rest) = text.split_once(close)?;
        inside.push_str(part);
        let Some(rest) = rest.strip_prefix(close) else { return Some((inside, rest)) };
        inside.push(close);
        text = rest;
    }
}
