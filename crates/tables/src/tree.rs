//! YAML and JSON with every scalar kept as it is written, so that the id `1.10` does not become the number 1.1.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput};
use serde::de;
use serde_json::value::RawValue;
use tickmark_evidence::Invalid;

use crate::{rows::json_lines::Members, shown};

/// A registry nests five deep.
const MAX_DEPTH: usize = 16;
/// Bounds the memory for a tree, which aliases can make far larger than the file.
const MAX_TREE_BYTES: usize = 64 << 20;
/// What a node is counted as beside its text.
const NODE_OVERHEAD_BYTES: usize = 64;

#[derive(Debug, Clone)]
pub struct Node {
    /// Counted from 1; known in YAML only.
    pub line: Option<usize>,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    /// In the file's order, repeated keys included.
    Map(Vec<(String, Node)>),
}

pub fn from_json(text: &str) -> Result<Node, Invalid> {
    let mut room = MAX_TREE_BYTES;
    let raw = serde_json::from_str(text).map_err(|error| {
        let source = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        Invalid(format!(
            "is not valid JSON (no comments, no comma before a bracket): {error}, {}",
            shown(source.trim())
        ))
    })?;
    json_node(raw, 0, &mut room).map_err(|error| Invalid(format!("is not valid JSON: {error}")))
}

fn json_node(raw: &RawValue, depth: usize, room: &mut usize) -> serde_json::Result<Node> {
    let left = room.checked_sub(NODE_OVERHEAD_BYTES).filter(|_| depth <= MAX_DEPTH);
    *room = left.ok_or_else(|| de::Error::custom(too_large()))?;
    let text = raw.get();
    let mut child = |raw| json_node(raw, depth + 1, room);
    let value = match text.as_bytes().first() {
        Some(b'n') => Value::Null,
        Some(b'"') => Value::Text(serde_json::from_str(text)?),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            Value::List(items.into_iter().map(child).collect::<Result<_, _>>()?)
        }
        Some(b'{') => {
            let Members(members) = serde_json::from_str(text)?;
            let members = members.into_iter().map(|(key, raw)| Ok((key, child(raw)?)));
            Value::Map(members.collect::<serde_json::Result<_>>()?)
        }
        _ => Value::Text(text.into()),
    };
    Ok(Node { line: None, value })
}

fn too_large() -> String {
    format!("it nests more than {MAX_DEPTH} deep or unfolds to more than {} MiB", MAX_TREE_BYTES >> 20)
}

/// Reads the one document of a YAML file.
pub fn from_yaml(text: &str) -> Result<Node, Invalid> {
    let mut yaml = Yaml { parser: Parser::new_from_str(text), anchors: HashMap::new(), room: MAX_TREE_BYTES, line: 1 };
    yaml.document().map_err(|cause| {
        let source = text.lines().nth(yaml.line.saturating_sub(1)).unwrap_or_default();
        let unseen = (1..).zip(text.lines()).find(|(_, line)| line.contains(":\u{a0}"));
        let cause =
            unseen.map_or(cause, |(line, _)| format!("line {line} has a no-break space after its colon; retype it"));
        Invalid(format!("is not readable YAML at line {} ({}): {cause}", yaml.line, shown(source.trim())))
    })
}

struct Yaml<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    room: usize,
    line: usize,
}

impl<'a> Yaml<'a> {
    fn document(&mut self) -> Result<Node, String> {
        let mut found = Node { line: None, value: Value::Null };
        loop {
            match self.event()? {
                Event::StreamEnd => return Ok(found),
                Event::DocumentStart(_) => match (self.node(0)?, &found.value) {
                    (None | Some(Node { value: Value::Null, .. }), _) => {}
                    (Some(node), Value::Null) => found = node,
                    _ => return Err("a second document ends here; join them by removing the `---` between".into()),
                },
                _ => {}
            }
        }
    }

    fn event(&mut self) -> Result<Event<'a>, String> {
        match self.parser.next().unwrap_or(Ok((Event::StreamEnd, Span::default()))) {
            Ok((event, span)) => {
                self.line = span.start.line();
                Ok(event)
            }
            Err(error) => {
                self.line = error.marker().line();
                Err(format!(
                    "{}; indent with spaces, and put quotes around a value that starts with * or holds \": \"",
                    error.info().replace(char::is_control, " ")
                ))
            }
        }
    }

    /// The next node, or `None` at the end of a list or map.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, String> {
        let event = self.event()?;
        let line = Some(self.line);
        self.spend(NODE_OVERHEAD_BYTES, depth)?;
        // In `tag: !draft` or `title: !Urgent check`, YAML takes the first word away from the text.
        if let Event::Scalar(.., Some(tag)) | Event::SequenceStart(_, Some(tag)) | Event::MappingStart(_, Some(tag)) =
            &event
            && tag.handle != "tag:yaml.org,2002:"
        {
            return Err("put quotes around a value that starts with !".into());
        }
        let (value, anchor) = match event {
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned().ok_or("an alias lies within its own anchor")?;
                self.spend_on_copy(&node, depth)?;
                return Ok(Some(node));
            }
            Event::Scalar(text, style, anchor, _) => {
                let null = style == ScalarStyle::Plain && ["", "~", "null", "Null", "NULL"].contains(&&*text);
                (if null { Value::Null } else { Value::Text(text.into()) }, anchor)
            }
            Event::SequenceStart(anchor, _) => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Value::List(items.collect::<Result<_, _>>()?), anchor)
            }
            Event::MappingStart(anchor, _) => (Value::Map(self.members(depth + 1)?), anchor),
            _ => return Ok(None),
        };
        let node = Node { line, value };
        if anchor != 0 {
            self.spend_on_copy(&node, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn members(&mut self, depth: usize) -> Result<Vec<(String, Node)>, String> {
        let (mut members, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = self.node(depth)? {
            let (Value::Text(key), Some(node)) = (key.value, self.node(depth)?) else {
                return Err("a key is not text; put quotes around a value that starts with { or [".into());
            };
            match (key.as_str(), node.value) {
                ("<<", Value::List(maps)) => merged.extend(maps.into_iter().map(|map| map.value)),
                ("<<", map) => merged.push(map),
                (_, value) => members.push((key, Node { line: node.line, value })),
            }
        }
        let mut taken: std::collections::HashSet<_> = members.iter().map(|(key, _)| key.clone()).collect();
        for map in merged {
            let Value::Map(mut inherited) = map else { return Err("`<<` takes a map, such as `<<: *common`".into()) };
            inherited.retain(|(key, _)| !taken.contains(key));
            taken.extend(inherited.iter().map(|(key, _)| key.clone()));
            members.extend(inherited);
        }
        Ok(members)
    }

    fn spend(&mut self, bytes: usize, depth: usize) -> Result<(), String> {
        self.room = self.room.checked_sub(bytes).filter(|_| depth <= MAX_DEPTH).ok_or_else(too_large)?;
        Ok(())
    }

    fn spend_on_copy(&mut self, node: &Node, depth: usize) -> Result<(), String> {
        self.spend(NODE_OVERHEAD_BYTES, depth)?;
        match &node.value {
            Value::Null => Ok(()),
            Value::Text(text) => self.spend(text.len(), depth),
            Value::List(items) => items.iter().try_for_each(|item| self.spend_on_copy(item, depth + 1)),
            Value::Map(members) => members.iter().try_for_each(|(key, node)| {
                self.spend(key.len(), depth)?;
                self.spend_on_copy(node, depth + 1)
            }),
        }
    }
}
