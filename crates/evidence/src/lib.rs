//! Tickmark's evidence: what is sealed, and how it is proven. No I/O and no clock.
//!
//! `docs/format.md` specifies every structure here.

pub mod access;
pub mod action;
pub mod canonical;
pub mod catalog;
pub mod caution;
pub mod changes;
pub mod checkpoint;
pub mod definition;
pub mod delegation;
mod digest;
pub mod direct;
pub mod draw;
pub mod engagement;
pub mod entry;
pub mod existing;
pub mod follow_up;
pub mod heads;
pub mod health;
pub mod id_token;
mod ids;
pub mod incident;
pub mod layout;
pub mod lineage;
pub mod merkle;
pub mod period;
pub mod population;
pub mod proof;
pub mod record;
pub mod retention;
pub mod run;
mod sample;
pub mod schedule;
pub mod sign_off;
pub mod statistics;
pub mod text;
pub mod time;
pub mod verdict;
pub mod words;

use std::{fmt, marker::PhantomData, str::FromStr};

pub use digest::Digest;
pub use ids::{CdeId, ControlId};
pub use layout::LogName;
pub use time::Time;

/// A value that a person gave is not acceptable. The text names the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Serializes a type through its `Display` and `FromStr`.
#[macro_export]
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::parse_text(deserializer)
            }
        }
    };
}

/// Parses a string where it lies, with no copy of it.
#[doc(hidden)]
pub fn parse_text<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    struct Text<T>(PhantomData<T>);
    impl<T: FromStr<Err: fmt::Display>> serde::de::Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }
    deserializer.deserialize_str(Text(PhantomData))
}
