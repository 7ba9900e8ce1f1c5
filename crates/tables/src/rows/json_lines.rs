//! JSON Lines as rows. A member that a line lacks is NULL, and all but a string is taken as it is written.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use tickmark_evidence::Invalid;

use super::{Row, Rows, chars::Chars};
use crate::{delimited::MAX_COLUMNS, shown};

/// In their order, and with repeats, which a map would hide.
pub(crate) struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// `None` is NULL. It fails on half a character.
pub(crate) fn cell(value: &RawValue) -> serde_json::Result<Option<String>> {
    match value.get() {
        text if text == "null" || text.starts_with('"') => serde_json::from_str(text),
        text => Ok(Some(text.into())),
    }
}

/// Those that are not blank, with their numbers.
fn lines(chars: Chars) -> impl Iterator<Item = Result<(u64, String), Invalid>> {
    let (watch, mut chars) = (chars.watch.clone(), chars.peekable());
    let line = move || chars.peek().is_some().then(|| chars.by_ref().take_while(|c| *c != '\n').collect::<String>());
    watch.numbered(std::iter::from_fn(line)).filter(|it| !it.as_ref().is_ok_and(|(_, line)| line.trim().is_empty()))
}

fn members(number: u64, line: &str) -> Result<Vec<(String, &RawValue)>, Invalid> {
    serde_json::from_str(line).map(|Members(members)| members).map_err(|why| {
        Invalid(format!(
            "row {number} is not one JSON object (see its character {}); write one object on each line, \
             or export the file again if it is cut short",
            why.column()
        ))
    })
}

pub(super) fn columns(chars: Chars) -> Result<Vec<String>, Invalid> {
    let (mut columns, mut last_rows) = (Vec::new(), HashMap::new());
    for line in lines(chars) {
        let (number, line) = line?;
        for (name, _) in members(number, &line)? {
            match last_rows.insert(name.clone(), number) {
                None if columns.len() < MAX_COLUMNS => columns.push(name),
                None => return Err(Invalid(format!("it has more than {MAX_COLUMNS} columns; export fewer"))),
                Some(last) if last == number => {
                    return Err(Invalid(format!("row {number} has {} twice; remove one", shown(&name))));
                }
                Some(_) => {}
            }
        }
    }
    Ok(columns)
}

pub(super) fn rows(chars: Chars, names: Vec<String>) -> Rows {
    Box::new(lines(chars).map(move |line| {
        let (number, line) = line?;
        let members: HashMap<_, _> = members(number, &line)?.into_iter().collect();
        let broken = |name: &str| {
            Invalid(format!("row {number}: {} holds half a character; export the table again", shown(name)))
        };
        let cells =
            names.iter().map(|name| members.get(name).map_or(Ok(None), |it| cell(it)).map_err(|_| broken(name)));
        Ok(Row { number, cells: cells.collect::<Result<_, _>>()? })
    }))
}
