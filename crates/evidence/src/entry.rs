//! Log entries. The tree holds an entry's **leaf**, which shows its kind and times and hides its **body**:
//!
//! ```text
//! {"digest":"<SHA-256(salt ‖ body)>","from":"…","kind":"run","sealed_at":"…","to":"…","v":1}
//! ```
//!
//! Both are carried as strings, so that a verifier hashes what it was given and never serializes anything.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Digest, Time, canonical, merkle, time::Window, verdict::Doubt};

pub const FORMAT: u32 = 1;

/// What an entry of one kind holds.
pub trait Body: Serialize + DeserializeOwned {
    const KIND: &'static str;

    /// The first and last time that it concerns; `None` if it concerns all times.
    fn interval(&self) -> Option<(Time, Time)> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    pub v: u32,
    pub kind: String,
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub sealed_at: Time,
    pub digest: Digest,
}

impl Leaf {
    pub fn parse(text: &str) -> Result<Self, Doubt> {
        #[derive(Deserialize)]
        struct Version {
            v: u32,
        }
        match serde_json::from_str::<Self>(text) {
            Ok(leaf) if leaf.v == FORMAT => Ok(leaf),
            _ => Err(match serde_json::from_str(text) {
                Ok(Version { v }) if v > FORMAT => {
                    Doubt::Unchecked(format!("it is of format {v}; use a newer release"))
                }
                _ => Doubt::Failed("its leaf is malformed".into()),
            }),
        }
    }

    pub fn is<B: Body>(&self) -> bool {
        self.kind == B::KIND
    }

    pub fn concerns(&self, window: Window) -> bool {
        self.from.is_none_or(|from| from < window.end) && self.to.is_none_or(|to| window.start <= to)
    }

    /// The entry at `index`, which the reader must have been given.
    pub(crate) fn open<B: Body>(&self, index: u64, opening: Option<&Opening>) -> Result<Sealed<B>, Doubt> {
        let opening = opening.ok_or_else(|| Doubt::Failed("it was withheld".into()))?;
        Ok(Sealed { index, sealed_at: self.sealed_at, body: opening.open(self)? })
    }
}

/// Text behind a salted digest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    /// 32 random bytes.
    pub salt: Digest,
    pub body: String,
}

impl Opening {
    pub fn new(salt: Digest, value: &impl Serialize) -> Self {
        Self { salt, body: canonical::to_string(value) }
    }

    pub fn digest(&self) -> Digest {
        Digest::of_parts(&[&self.salt.0, self.body.as_bytes()])
    }

    /// The body, if it is the one that `leaf` commits to and lies within the leaf's interval.
    pub fn open<B: Body>(&self, leaf: &Leaf) -> Result<B, Doubt> {
        let failed = |why: &str| Doubt::Failed(why.into());
        if !leaf.is::<B>() || self.digest() != leaf.digest {
            return Err(failed("its contents are not what was sealed"));
        }
        let body: B = serde_json::from_str(&self.body).map_err(|_| failed("its contents are malformed"))?;
        if body.interval().unzip() != (leaf.from, leaf.to) {
            return Err(failed("its contents concern another time than its leaf shows"));
        }
        Ok(body)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mac {
    pub key_id: String,
    pub value: Digest,
}

/// An entry as it is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub leaf: String,
    #[serde(flatten)]
    pub opening: Opening,
    /// Lets a writer trust an entry that no checkpoint covers yet. Trail entries are stored with their checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// In the trail: which item was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<Opening>,
}

impl Entry {
    pub fn new<B: Body>(body: &B, salt: Digest, sealed_at: Time) -> Self {
        let opening = Opening::new(salt, body);
        let (from, to) = body.interval().unzip();
        let leaf = Leaf { v: FORMAT, kind: B::KIND.into(), from, to, sealed_at, digest: opening.digest() };
        Self { leaf: canonical::to_string(&leaf), opening, mac: None, item: None }
    }

    pub fn hash(&self) -> Digest {
        merkle::leaf_hash(&self.leaf)
    }

    /// The entry as a reader to whom it is opened has it.
    pub fn opened(&self) -> (&str, Option<&Opening>) {
        (&self.leaf, Some(&self.opening))
    }

    /// The parsed leaf, if the body is the one that it commits to.
    pub fn checked_leaf(&self) -> Result<Leaf, Doubt> {
        let leaf = Leaf::parse(&self.leaf)?;
        if leaf.digest != self.opening.digest() {
            return Err(Doubt::Failed("its contents are not what was sealed".into()));
        }
        Ok(leaf)
    }

    /// The body, checked against the leaf. Whether the leaf is in the log is the caller's to check.
    pub fn open<B: Body>(&self, index: u64) -> Result<Sealed<B>, Doubt> {
        Leaf::parse(&self.leaf)?.open(index, Some(&self.opening))
    }

    /// What the MAC covers. The tag keeps it apart from a record's message, which is the digest of a JSON object.
    pub fn mac_message(&self, origin: &str, before: merkle::Head) -> Digest {
        Digest::of(format!("tickmark entry 1\n{origin}\n{}\n{}\n{}\n", before.size, before.root, self.hash()))
    }
}

/// A body with its place in a log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sealed<B> {
    pub index: u64,
    pub sealed_at: Time,
    pub body: B,
}
