//! Removing members from a file while keeping their names.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{limits::TreeSize, message, secrets};

/// What stands where text was removed.
pub const REMOVED: &str = "[removed]";

#[derive(Clone, Default)]
pub struct Cleaned {
    pub file: Value,
    pub manifest: Option<Value>,
    pub removed: Removed,
    /// Before cleaning.
    pub size: TreeSize,
}

#[derive(Clone, Default)]
pub struct Removed(BTreeSet<String>);

impl Removed {
    pub fn names(&self) -> Vec<String> {
        self.0.iter().cloned().collect()
    }

    pub fn note(&mut self, name: &str) {
        // An unknown member's name may be an address itself.
        if !self.0.contains(name) {
            self.0.insert(secrets::without_credentials(name));
        }
    }

    /// Removes each member of `object` that `keep` refuses. One that held nothing is not worth naming.
    pub fn retain(&mut self, object: &mut Value, mut keep: impl FnMut(&str, &Value) -> bool) {
        let Some(members) = object.as_object_mut() else { return };
        members.retain(|name, value| {
            let kept = keep(name, value);
            if !kept && !is_empty(value) {
                self.note(name);
            }
            kept
        });
    }

    /// Removes each item of the list under `name` that `keep` refuses.
    pub fn retain_items(&mut self, object: &mut Value, name: &str, keep: impl Fn(&Value) -> bool) {
        let Some(items) = object.get_mut(name).and_then(Value::as_array_mut) else { return };
        items.extract_if(.., |item| !keep(item)).for_each(|_| self.note(name));
    }

    pub fn take(&mut self, object: &mut Value, names: &[&str]) {
        self.retain(object, |name, _| !names.contains(&name));
    }

    /// Removes the secrets from the free text under each of `names`, or in the list there.
    pub fn mask(&mut self, object: &mut Value, names: &[&str]) {
        for &name in names {
            let texts = match object.get_mut(name) {
                Some(Value::Array(items)) => items.as_mut_slice(),
                other => other.map(std::slice::from_mut).unwrap_or_default(),
            };
            for text in texts {
                if let Some(masked) = text.as_str().map(secrets::mask_message).filter(|masked| text != masked) {
                    self.note(name);
                    *text = masked.into();
                }
            }
        }
    }

    /// Rewrites the text under `name`. Anything there but text cannot be judged, and goes.
    pub fn rewrite(&mut self, object: &mut Value, name: &str, rewrite: impl Fn(&str) -> String) {
        match object.get_mut(name) {
            Some(Value::String(text)) => {
                let plain = message::without_escapes(text);
                let rewritten = rewrite(&plain);
                if !rewritten.split_whitespace().eq(plain.split_whitespace()) {
                    self.note(name);
                }
                *text = rewritten;
            }
            Some(Value::Null) | None => {}
            Some(_) => self.take(object, &[name]),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => false,
    }
}
