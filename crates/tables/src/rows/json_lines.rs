//! JSON Lines as rows. A member that a line lacks is NULL, and all but a string is taken as it is written.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use tickmark_evidence::Invalid;

use super::{Row, Rows, chars::Chars};
use crate::{delimited::MAX_COLUMNS, shown};

/// In their order, and with repeats, which a map would hide.
pub(crate) struct Members(pub Vec<(String, Box<RawValue>)>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Members {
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

fn lines(mut chars: Chars) -> impl Iterator<Item = Result<(u64, Members), Invalid>> {
    let mut number = 0;
    std::iter::from_fn(move || {
        loop {
            let (mut line, mut is_ended) = (String::new(), false);
            line.extend(chars.by_ref().take_while(|c| {
                is_ended = *c == '\n';
                !is_ended
            }));
            number += 1;
            if let Err(fault) = chars.watch.end_row(number) {
                return Some(Err(fault));
            }
            if !line.trim().is_empty() {
                return Some(serde_json::from_str(&line).map(|members| (number, members)).map_err(|why| {
                    Invalid(format!(
                        "row {number} is not one JSON object (see its character {}); write one object on each line, \
                         or export the file again if it is cut short",
                        why.column()
                    ))
                }));
            }
            if !is_ended {
                return None;
            }
        }
    })
}

pub(super) fn columns(chars: Chars) -> Result<Vec<String>, Invalid> {
    let (mut columns, mut last_rows) = (Vec::new(), HashMap::new());
    for line in lines(chars) {
        let (number, Members(members)) = line?;
        for (name, _) in members {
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

pub(super) fn rows(chars: Chars, names: Vec<String>) -> Rows<'static> {
    Box::new(lines(chars).map(move |line| {
        let (number, Members(members)) = line?;
        let members: HashMap<_, _> = members.iter().map(|(name, value)| (name, value.get())).collect();
        let cell = |name: &String| match members.get(name).copied() {
            None | Some("null") => Ok(None),
            Some(text) if text.starts_with('"') => serde_json::from_str(text).map_err(|_| {
                Invalid(format!("row {number}: {} holds half a character; export the table again", shown(name)))
            }),
            Some(text) => Ok(Some(text.into())),
        };
        Ok(Row { number, cells: names.iter().map(cell).collect::<Result<_, _>>()? })
    }))
}
