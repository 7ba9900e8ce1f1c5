//! What is known of an engine's output. A list of secrets would always miss one, so only known members are kept.

use serde_json::Value;

use crate::{
    clean::{REMOVED, Removed},
    value::Lenient,
};

/// A list has the shape of its items.
pub enum Shape {
    /// Anything but an object.
    Single,
    /// A number, a truth value or null.
    Figure,
    /// A rule's own arguments, or row values, whose names are the user's.
    Any,
    /// Members by their names, with spaces between. `*` stands for all that are not named before it.
    Object(&'static [(&'static str, Shape)]),
    /// An object, or a text in its place.
    TextOr(&'static Shape),
}

impl Shape {
    pub fn member(&self, name: &str) -> Option<&'static Self> {
        let Self::Object(known) = *self else { return None };
        known.iter().find(|(names, _)| *names == "*" || names.split(' ').any(|it| it == name)).map(|(_, shape)| shape)
    }

    /// Removes unknown members. What is of another type becomes a mark, so that it is not taken for absent.
    pub fn keep(&self, value: &mut Value, name: &str, removed: &mut Removed) {
        match (self, &mut *value) {
            (Self::Any, _) | (Self::TextOr(_), Value::String(_)) => {}
            (_, Value::Array(items)) => items.iter_mut().for_each(|item| self.keep(item, name, removed)),
            (Self::TextOr(shape), _) => shape.keep(value, name, removed),
            (Self::Object(_), Value::Object(_)) => {
                removed.retain(value, |name, member| {
                    self.member(name).is_some_and(|shape| !matches!(shape, Self::Figure) || member.is_figure())
                });
                for (name, member) in value.as_object_mut().into_iter().flatten() {
                    self.member(name).into_iter().for_each(|shape| shape.keep(member, name, removed));
                }
            }
            (Self::Object(_), Value::String(text)) if text == REMOVED => {}
            (Self::Object(_), Value::String(_)) | (_, Value::Object(_)) => {
                removed.note(name);
                *value = REMOVED.into();
            }
            _ => {}
        }
    }
}

/// What Tickmark reads of the metadata that people give a check.
pub const META: Shape = Shape::Object(&[("cde_id control_id rule_version tags", Shape::Single)]);
