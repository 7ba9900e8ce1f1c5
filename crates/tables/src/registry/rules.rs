//! The columns `match` and `requires`: a map, a list, JSON in a cell, or the cell syntax.

use tickmark_evidence::{
    Invalid,
    definition::{MatchRule, Requirement},
};

use super::{
    cell_syntax::{self, Condition},
    values::{MAX_ITEMS, MAX_TEXT_CHARS},
};
use crate::{
    shown,
    tree::{self, Node, Value},
};

pub const MATCH_KEYS: [&str; 6] = ["engine", "source", "dataset", "column", "name", "tag"];
pub const REQUIREMENT_KEYS: [&str; 3] = ["source", "check", "column"];

type Rule = Result<Vec<Condition>, String>;

pub fn is_key(word: &str) -> bool {
    MATCH_KEYS.iter().chain(&REQUIREMENT_KEYS).any(|key| key.eq_ignore_ascii_case(word))
}

pub fn match_rules(value: &Value) -> Vec<Result<MatchRule, String>> {
    let read = |rule: Rule| {
        let [engine, source, dataset, column, name, tag] = globs(rule?, MATCH_KEYS)?;
        Ok(MatchRule { engine, source, dataset, column, name, tag })
    };
    limited(rules(value).into_iter().map(read).collect())
}

pub fn requirements(value: &Value) -> Vec<Result<Requirement, String>> {
    let read = |rule: Rule| {
        let [source, check, column] = globs(rule?, REQUIREMENT_KEYS)?;
        Ok(Requirement { source, check, column })
    };
    limited(rules(value).into_iter().flat_map(with_bare_words_as_sources).map(read).collect())
}

/// Home-made checks may name any engine, so an odd name is no error.
pub fn is_unlikely_engine(glob: &str) -> bool {
    let plain = glob.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*?".contains(c)) && !glob.ends_with('.');
    !plain || ["gx", "ge", "great-expectations", "greatexpectations"].iter().any(|name| glob.eq_ignore_ascii_case(name))
}

fn limited<T>(rules: Vec<Result<T, String>>) -> Vec<Result<T, String>> {
    if rules.len() > MAX_ITEMS {
        vec![Err(format!("has more than {MAX_ITEMS} rules; join some with *"))]
    } else {
        rules
    }
}

/// `a, b` is two sources, and `a, check=x` one with its check. In `check=f(a, b)` the bare word is left to be refused.
fn with_bare_words_as_sources(rule: Rule) -> Vec<Rule> {
    let source = |glob| Condition { key: Some("source".into()), glob };
    match rule {
        Ok(words) if !words.is_empty() && words.iter().all(|word| word.key.is_none()) => {
            words.into_iter().map(|word| Ok(vec![source(word.glob)])).collect()
        }
        Ok(mut conditions) => {
            if let Some(first) = conditions.first_mut() {
                first.key.get_or_insert_with(|| "source".into());
            }
            vec![Ok(conditions)]
        }
        refused => vec![refused],
    }
}

fn rules(value: &Value) -> Vec<Rule> {
    match value {
        Value::Null => vec![Ok(Vec::new())],
        Value::Text(text) if text.trim().starts_with(['[', '{']) => match tree::from_json(text) {
            Ok(json) => rules(&json.value),
            Err(Invalid(cause)) => vec![Err(format!("{cause}; mend it, or write rules like source=a, column=b"))],
        },
        Value::Text(text) => match cell_syntax::parse(text, is_key) {
            Ok(rules) if rules.is_empty() => vec![Ok(Vec::new())],
            Ok(rules) => rules.into_iter().map(Ok).collect(),
            Err(fault) => vec![Err(fault)],
        },
        Value::Map(members) => vec![members.iter().map(|(key, node)| condition(key, &node.value)).collect()],
        Value::List(items) if items.windows(2).any(|pair| parted_by_yaml(&pair[0], &pair[1])) => {
            vec![Err("has commas between conditions, which YAML reads as \"or\"; \
                      remove the brackets for \"and\", or put each rule on its own line"
                .into())]
        }
        Value::List(items) => items.iter().flat_map(|item| rules(&item.value)).collect(),
    }
}

/// As in `[engine=dbt, tag=sox]`, where the cell syntax would read the comma as "and".
fn parted_by_yaml(one: &Node, next: &Node) -> bool {
    let texts = matches!((&one.value, &next.value), (Value::Text(_), Value::Text(next)) if next.contains(['=', ':']));
    texts && one.line.is_some() && one.line == next.line
}

fn condition(key: &str, value: &Value) -> Result<Condition, String> {
    let glob = match value {
        Value::Null => "",
        Value::Text(glob) => glob.trim(),
        _ => return Err(format!("has several values for {}; write one rule for each", shown(key))),
    };
    Ok(Condition { key: Some(key.trim().into()), glob: glob.into() })
}

/// A rule's globs, in the order of `keys`.
fn globs<const N: usize>(conditions: Vec<Condition>, keys: [&str; N]) -> Result<[Option<String>; N], String> {
    let listed = || keys.join(", ");
    if conditions.is_empty() {
        return Err(format!("has an empty rule, which anything would meet; remove it, or give one of {}", listed()));
    }
    let mut globs = [const { None }; N];
    for Condition { key, glob } in conditions {
        let Some(key) = key else {
            return Err(format!(
                "has {} without a key; write KEY=GLOB with one of {}, and quotes around a glob that holds a comma",
                shown(&glob),
                listed()
            ));
        };
        let Some(index) = keys.iter().position(|known| known.eq_ignore_ascii_case(&key)) else {
            return Err(format!("has the unknown key {}; write KEY=GLOB with one of {}", shown(&key), listed()));
        };
        if glob.trim().is_empty() {
            return Err(format!("has no glob for {key}; give one, or remove the key"));
        }
        if glob.chars().count() > MAX_TEXT_CHARS {
            return Err(format!("has a glob of more than {MAX_TEXT_CHARS} characters for {key}; shorten it with *"));
        }
        if globs[index].replace(glob).is_some() {
            return Err(format!("has {key} twice in one rule; make two rules, in a cell with a semicolon between"));
        }
    }
    Ok(globs)
}
