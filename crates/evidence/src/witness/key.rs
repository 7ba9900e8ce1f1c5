//! Ed25519 verifier keys, as C2SP `signed-note` writes them.
//!
//! ```
//! use tickmark_evidence::witness::VerifierKey;
//!
//! let key = VerifierKey::of_log("example.org/log", [7; 32]);
//! assert_eq!(key.to_string().parse(), Ok(key));
//! ```

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use ring::signature::{ED25519, UnparsedPublicKey};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Digest, Invalid};

/// Signs a checkpoint's text.
const LOG: u8 = 0x01;
/// Signs it with a time.
const WITNESS: u8 = 0x04;

/// Its text is `NAME+ID+KEY`.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct VerifierKey {
    name: String,
    kind: u8,
    public: [u8; 32],
}

impl VerifierKey {
    pub fn of_log(origin: &str, public: [u8; 32]) -> Self {
        Self { name: origin.into(), kind: LOG, public }
    }

    /// Refuses a log's key.
    pub fn of_witness(text: &str) -> Result<Self, Invalid> {
        let key: Self = text.parse()?;
        let why = format!("{} is a log's key; give the witness's own, which its operator publishes", key.name);
        if key.kind == WITNESS { Ok(key) } else { Err(Invalid(why)) }
    }

    /// The name of a log's key. Refuses a witness's.
    pub(super) fn origin_in(text: &str) -> Result<String, Invalid> {
        let Self { name, kind, .. } = text.parse()?;
        if kind == LOG {
            Ok(name)
        } else {
            Err(Invalid(format!("{name} is a witness's key; put it in a `witness` line")))
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn id(&self) -> [u8; 4] {
        let [a, b, c, d, ..] = Digest::of_parts(&[self.name.as_bytes(), b"\n", &[self.kind], &self.public]).0;
        [a, b, c, d]
    }

    /// No cosignature covers the name, so two names with one key are one witness.
    pub fn is_same(&self, other: &Self) -> bool {
        self.public == other.public
    }

    #[must_use]
    pub fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.public).verify(message, signature).is_ok()
    }
}

impl fmt::Display for VerifierKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = BASE64.encode([&[self.kind], &self.public[..]].concat());
        write!(f, "{}+{:08x}+{key}", self.name, u32::from_be_bytes(self.id()))
    }
}

impl FromStr for VerifierKey {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |why: &str| Invalid(format!("{text:?} {why}"));
        let parts = || {
            let (name, rest) = text.trim().split_once('+')?;
            let (id, key) = rest.split_once('+')?;
            let is_plain = !name.is_empty() && !name.contains(|it: char| it.is_whitespace() || it.is_control());
            Some((name, id, BASE64.decode(key).ok().filter(|_| is_plain)?))
        };
        let (name, id, bytes) =
            parts().ok_or_else(|| refuse("is not a verifier key; copy all of it, in the form NAME+1a2b3c4d+KEY"))?;
        let typed = bytes.split_first().filter(|(kind, _)| [LOG, WITNESS].contains(kind));
        let key =
            typed.and_then(|(kind, key)| Some(Self { name: name.into(), kind: *kind, public: key.try_into().ok()? }));
        let key =
            key.ok_or_else(|| refuse("is not a whole Ed25519 key; copy all of it, or ask for one of that type"))?;
        match id.eq_ignore_ascii_case(&format!("{:08x}", u32::from_be_bytes(key.id()))) {
            true => Ok(key),
            false => Err(refuse("is miscopied, as its name and key do not give its id; copy it again")),
        }
    }
}
