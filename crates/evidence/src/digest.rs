//! SHA-256 digests, written as 64 lower-case hex digits.

use std::{fmt, str::FromStr};

use ring::digest::{Context, SHA256};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Invalid;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::of_parts(&[bytes.as_ref()])
    }

    /// The digest of the parts joined with nothing between them.
    pub fn of_parts(parts: &[&[u8]]) -> Self {
        Self::finish(Context::new(&SHA256), parts)
    }

    /// The digests of `start` followed by each of the `ends`. The start is hashed once.
    pub(crate) fn of_each<const N: usize>(start: &[u8], ends: [&[u8]; N]) -> [Self; N] {
        let mut hasher = Context::new(&SHA256);
        hasher.update(start);
        ends.map(|end| Self::finish(hasher.clone(), &[end]))
    }

    fn finish(mut hasher: Context, parts: &[&[u8]]) -> Self {
        parts.iter().for_each(|part| hasher.update(part));
        let mut digest = Self::default();
        digest.0.copy_from_slice(hasher.finish().as_ref());
        digest
    }

    /// The first 16 hex digits: enough to tell things apart, too few to prove anything.
    pub fn short(&self) -> String {
        self.to_string()[..16].into()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(base16ct::lower::encode_str(&self.0, &mut [0; 64]).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut bytes = [0; 32];
        if text.len() != 64 || base16ct::lower::decode(text, &mut bytes).is_err() {
            return Err(Invalid(format!("{text:?} is not a SHA-256 digest; it needs 64 lower-case hex digits")));
        }
        Ok(Self(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_has_one_spelling() {
        let text = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!((Digest::of("abc").to_string(), text.parse()), (text.into(), Ok(Digest::of("abc"))));
        for other in [text.to_uppercase(), text[2..].into(), format!("{text}00"), text.replace('f', "g")] {
            assert!(other.parse::<Digest>().is_err(), "{other}");
        }
    }
}
