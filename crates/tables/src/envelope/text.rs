//! An envelope's own bytes: reading them, writing them, and the hash over them.

use serde::Deserialize;
use serde_json::Value;
use tickmark_evidence::{Digest, Invalid};

use super::{Envelope, HASH_PREFIX, Kind, Site, spelled};
use crate::tree::{self, Node};

/// Every scalar as text, so that a job's `prompt_version: 1.10` stays as it was written.
fn to_json(node: Node) -> Value {
    match node.value {
        tree::Value::Null => Value::Null,
        tree::Value::Text(text) => text.into(),
        tree::Value::List(items) => items.into_iter().map(to_json).collect(),
        tree::Value::Map(members) => members.into_iter().map(|(name, node)| (name, to_json(node))).collect(),
    }
}

/// A scalar that is the same in JSON and in YAML, which forbids some characters and breaks lines at others.
fn scalar(text: &Option<String>) -> String {
    let escape = |mark: char| match mark {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(mark))
        }
        _ => mark.to_string(),
    };
    Value::from(text.clone()).to_string().chars().map(escape).collect()
}

/// How the file around an envelope is laid out.
pub(super) struct Layout {
    pub newline: &'static str,
    /// Of a JSON object's members; `None` if they share a line.
    pub indent: Option<String>,
}

impl Envelope {
    fn before_inputs(&self) -> [(&str, String); 7] {
        [
            ("job_id", scalar(&self.job_id)),
            ("run_id", scalar(&self.run_id)),
            ("timestamp_utc", scalar(&self.timestamp_utc)),
            ("input_hash", scalar(&self.input_hash)),
            ("output_hash", scalar(&self.output_hash)),
            ("prompt_version", scalar(&self.prompt_version)),
            ("parent_invocation", scalar(&self.parent_invocation)),
        ]
    }

    fn as_yaml(&self, newline: &str) -> String {
        let mut lines = vec!["audit:".to_owned()];
        lines.extend(self.before_inputs().map(|(name, value)| format!("  {name}: {value}")));
        lines.push("  inputs:".into());
        for input in &self.inputs {
            lines.extend([format!("    - name: {}", scalar(&input.name)), format!("      hash: \"{}\"", input.hash)]);
        }
        lines.push(format!("  envelope_hash: {}", scalar(&self.envelope_hash)));
        lines.join(newline) + newline
    }

    fn as_json(&self, Layout { newline, indent }: &Layout) -> String {
        let line = |depth| indent.as_ref().map(|it| format!("{newline}{}", it.repeat(depth))).unwrap_or_default();
        let list = |items: Vec<String>, depth: usize| {
            Vec::from_iter(items.iter().map(|item| format!("{}{item}", line(depth)))).join(",") + &line(depth - 1)
        };
        let inputs = self.inputs.iter().map(|it| format!(r#"{{"name": {}, "hash": "{}"}}"#, scalar(&it.name), it.hash));
        let last =
            [("inputs", format!("[{}]", list(inputs.collect(), 3))), ("envelope_hash", scalar(&self.envelope_hash))];
        let members = self.before_inputs().into_iter().chain(last).map(|(name, value)| format!("\"{name}\": {value}"));
        format!("{{{}}}", list(members.collect(), 2))
    }
}

impl Site {
    /// A place for an envelope, between two texts that come and go with it.
    pub(super) fn between(kind: Kind, start: u64, head: &str, tail: &str) -> Self {
        Self { kind, start, bytes: [head, tail].concat().into(), value: head.len()..head.len() }
    }

    pub(super) fn envelope(&self) -> Result<Envelope, String> {
        let text = String::from_utf8_lossy(self.bytes.get(self.value.clone()).unwrap_or_default());
        let value = match self.kind {
            _ if text.is_empty() => return Err("it has no `audit` member with job_id and output_hash".into()),
            Kind::Json => tree::from_json(&text).map(to_json),
            _ => tree::from_yaml(&text).map(|node| to_json(node).get("audit").cloned().unwrap_or_default()),
        };
        match value.map_err(|Invalid(why)| format!("it {why}"))? {
            value @ Value::Object(_) => Envelope::deserialize(value).map_err(|error| error.to_string()),
            _ => Err("it is not a map".into()),
        }
    }

    fn hash_of(&self, parts: [&[u8]; 2]) -> String {
        spelled(Digest::of_parts(&[format!("{}\n", self.start).as_bytes(), parts[0], parts[1]]))
    }

    /// Whether `claimed` is the hash of the envelope's offset and of its bytes without the digits of `claimed`.
    pub(super) fn matches(&self, claimed: Option<&str>) -> bool {
        let digits = claimed.and_then(|it| it.strip_prefix(HASH_PREFIX)).filter(|it| it.len() == 64);
        let at = digits.and_then(|digits| self.bytes.windows(64).rposition(|window| window == digits.as_bytes()));
        at.is_some_and(|at| Some(&*self.hash_of([&self.bytes[..at], &self.bytes[at + 64..]])) == claimed)
    }

    /// The bytes that replace this site's. It sets the envelope's own hash.
    pub(super) fn filled(&self, envelope: &mut Envelope, layout: &Layout) -> Vec<u8> {
        let write = |envelope: &Envelope| {
            let text =
                if self.kind == Kind::Json { envelope.as_json(layout) } else { envelope.as_yaml(layout.newline) };
            [&self.bytes[..self.value.start], text.as_bytes(), &self.bytes[self.value.end..]].concat()
        };
        envelope.envelope_hash = Some(HASH_PREFIX.into());
        envelope.envelope_hash = Some(self.hash_of([&write(envelope), &[]]));
        write(envelope)
    }
}
