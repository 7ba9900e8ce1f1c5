//! Finds the registry in a YAML or JSON document.

use std::collections::BTreeSet;

use tickmark_evidence::Invalid;

use super::{
    MAX_CONTROLS,
    columns::{self, Column},
    entry::{Entry, Field},
    header::{self, Header, Map},
    report::Report,
    too_many_controls,
};
use crate::{
    shown,
    tree::{self, Node, Value},
};

pub fn from_json(text: &str, map: &Map, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    entries(tree::from_json(text).map_err(about_file)?, map, report)
}

pub fn from_yaml(text: &str, map: &Map, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    // JSON is nearly YAML, but escapes some characters in a way that YAML refuses.
    let root = tree::from_json(text).or_else(|_| tree::from_yaml(text)).map_err(about_file)?;
    let entries = entries(root, map, report)?;
    let lines: Vec<_> = text.lines().collect();
    for entry in &entries {
        // `title: Check #3` is the title "Check" and a comment.
        if let Some(Field::Given(Node { line: Some(line), value: Value::Text(title) })) =
            entry.fields.get(&Column::Title)
            && let Some((_, after)) = lines.get(line - 1).and_then(|line| line.split_once(&format!("{title} #")))
            && after.starts_with(char::is_alphanumeric)
        {
            report.warn(entry.about(Column::Title, "ends where # starts a comment; use quotes to keep the rest"));
        }
    }
    Ok(entries)
}

fn about_file(Invalid(cause): Invalid) -> Invalid {
    Invalid(format!("the file {cause}"))
}

fn entries(root: Node, map: &Map, report: &mut Report) -> Result<Vec<Entry>, Invalid> {
    let controls = list_in(root, report)?;
    if controls.len() > MAX_CONTROLS {
        return Err(too_many_controls());
    }
    if controls.is_empty() {
        report.warn("the list of controls is empty".into());
    }
    let mut unknown = BTreeSet::new();
    let mut entries = Vec::new();
    for (number, control) in (1..).zip(controls) {
        let place = format!("control {number}{}", control.line.map_or(String::new(), |line| format!(" (line {line})")));
        let Value::Map(members) = control.value else {
            report.error(format!("{place}: this is not a map; give it {}", columns::listed(Column::REQUIRED)));
            continue;
        };
        let names: Vec<_> = members.iter().map(|(name, _)| name.as_str()).collect();
        let Header { columns, unknown: others, is_ours, missing } = header::resolve(&names, map, |_| 1, &place, report);
        for name in others.into_iter().map(|at| names[at].to_owned()) {
            // One level of indentation too few would otherwise widen a rule.
            if super::rules::is_key(&name) && !name.eq_ignore_ascii_case("name") {
                report.error(format!("{place}: {} belongs in a rule; indent it under match or requires", shown(&name)));
            } else if unknown.insert(name.clone()) {
                report.warn(format!("{place}: the column {} is not known, and is ignored", shown(&name)));
            }
        }
        let mut nodes: Vec<_> = members.into_iter().map(|(_, node)| Some(node)).collect();
        let mut entry = Entry { place, is_whole: is_ours, missing, ..Entry::default() };
        for (column, node) in columns.into_iter().filter_map(|(column, at)| Some((column, nodes[at].take()?))) {
            entry.fields.entry(column).or_insert(node.into());
        }
        entries.push(entry);
    }
    Ok(entries)
}

fn list_in(root: Node, report: &mut Report) -> Result<Vec<Node>, Invalid> {
    let no_list = || Invalid("the file must be a list of controls, or have one such list under `controls:`".into());
    let members = match root.value {
        Value::List(controls) => return Ok(controls),
        Value::Map(members) => members,
        Value::Null | Value::Text(_) => return Err(no_list()),
    };
    let (lists, others): (Vec<_>, _) = members.into_iter().partition(|(key, _)| columns::squeezed(key) == "controls");
    let Ok([(_, Node { value: Value::List(controls), .. })]) = <[_; 1]>::try_from(lists) else { return Err(no_list()) };
    for (key, _) in others {
        match Column::named(&key).filter(|it| !it.is_attribute()) {
            Some(column) => report.error(format!("{column} is outside every control; indent it under its control")),
            None => {
                report.warn(format!("{} is outside `controls:`, and counts only where an alias uses it", shown(&key)))
            }
        }
    }
    Ok(controls)
}
