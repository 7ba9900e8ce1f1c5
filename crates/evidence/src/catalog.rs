//! The catalog: the company-wide log of settings, keys, logs and heads.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use serde::{Deserialize, Serialize};

use crate::{
    Digest, LogName, Time,
    checkpoint::{Checkpoint, PublicKey},
    entry::{Body, Leaf, Opening, Sealed},
    merkle::{Head, Tree},
    period::FiscalCalendar,
    retention::{Horizon, Policy},
    verdict::{Doubt, require},
    witness::{Cosigned, Places, Refusal, Witnesses},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The start of every log's origin. It never changes.
    pub archive: String,
    pub company: String,
    pub fiscal: FiscalCalendar,
    /// Sorted. Each definition that they bear on has a copy, and slots follow only from that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holidays: Vec<jiff::civil::Date>,
    pub retention_years: u8,
    #[serde(flatten)]
    pub retention: Policy,
}

impl Body for Settings {
    const KIND: &'static str = "settings";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SigningKey {
    pub key_id: String,
    pub public_key: PublicKey,
}

/// The current key for each purpose. Every `keys` entry but the first is a rotation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Keys {
    pub records: String,
    pub logs: SigningKey,
    pub trail: SigningKey,
    pub rotation: Option<Rotation>,
}

impl Body for Keys {
    const KIND: &'static str = "keys";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rotation {
    pub heads: Heads,
    /// The old and the new log key's DER signatures over [`rotation_statement`], in base64.
    pub old_signature: String,
    pub new_signature: String,
}

/// `before` is the catalog's head without the rotation's own entry.
pub fn rotation_statement(archive: &str, before: Head, new_key: &PublicKey, heads: &Heads) -> String {
    format!("tickmark rotation 1\n{archive}\n{}\n{}\n{new_key}\n{}\n", before.size, before.root, heads.root)
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Heads {
    /// Taken before any head was read.
    pub at: Time,
    /// The root of the heads tree.
    pub root: Digest,
    /// Lists the tree's trails, so that a reader can know them all without learning of any control.
    pub trails: Option<Digest>,
    /// How many trails were damaged, and so kept an older head or got none.
    #[serde(default)]
    pub damaged_trails: u64,
    /// The company's word that a wrong clock had dated entries up to this time, and that time goes on from `at`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reset_from: Option<Time>,
}

impl Heads {
    /// Clocks differ, and a writer reads its own some time before a checkpoint covers the entry.
    const ALLOWANCE: i64 = crate::time::HOUR;

    /// Whether an entry that these heads do not hold can have been sealed at `sealed_at`. Else it was dated back.
    pub fn may_lack(&self, sealed_at: Time) -> bool {
        self.at <= sealed_at.plus(Self::ALLOWANCE)
    }

    /// Whether these heads set the clock back over `time`.
    pub fn resets(&self, time: Time) -> bool {
        self.reset_from.is_some_and(|from| self.at < time && time <= from)
    }
}

impl Body for Heads {
    const KIND: &'static str = "heads";
}

/// Sealed once a log has its first checkpoint, so that a log which is listed and absent is surely gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogCreated {
    pub log: LogName,
    #[serde(flatten)]
    pub head: Head,
}

impl Body for LogCreated {
    const KIND: &'static str = "log";
}

/// An admin's account of one finding. It changes no verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub finding_id: String,
    pub kind: String,
    pub subject: String,
    pub detail: String,
    pub text: String,
    pub by: String,
}

impl Body for Explanation {
    const KIND: &'static str = "explanation";
}

/// What a catalog says, read from all its leaves and the entries opened to the reader.
#[derive(Debug, Clone)]
pub struct Catalog {
    pub head: Head,
    /// Neither of these two is empty.
    settings: Vec<Sealed<Settings>>,
    keys: Vec<Sealed<Keys>>,
    /// Its head before each rotation.
    rotated_at: Vec<Head>,
    /// The index of every entry that pins heads, rotations too, with its heads where it was opened.
    pub pins: Vec<(u64, Option<Heads>)>,
    /// When each entry was sealed.
    pub dates: Vec<Time>,
    pub logs: Vec<LogCreated>,
    pub explanations: Vec<Sealed<Explanation>>,
    pub horizons: Vec<Horizon>,
    pub witnessing: Places,
}

/// A catalog without what grows from day to day: it has no dates, logs, explanations or witnessing, and of the pins
/// only the rotations, the resets and the last.
#[derive(Serialize, Deserialize)]
pub struct Abridged {
    head: Head,
    settings: Vec<Sealed<Settings>>,
    keys: Vec<Sealed<Keys>>,
    rotated_at: Vec<Head>,
    pins: Vec<(u64, Option<Heads>)>,
    horizons: Vec<Horizon>,
}

impl From<&Catalog> for Abridged {
    fn from(whole: &Catalog) -> Self {
        let stays = |(index, heads): &(u64, Option<Heads>)| {
            whole.keys.iter().any(|keys| keys.index == *index)
                || heads.is_some_and(|heads| heads.reset_from.is_some())
                || whole.pins.last().is_some_and(|(last, _)| last == index)
        };
        Self {
            head: whole.head,
            settings: whole.settings.clone(),
            keys: whole.keys.clone(),
            rotated_at: whole.rotated_at.clone(),
            pins: whole.pins.iter().copied().filter(stays).collect(),
            horizons: whole.horizons.clone(),
        }
    }
}

impl Abridged {
    /// Checks the chain of log keys, and that the last signed `checkpoint`. The caller must vouch for all else.
    pub fn verify(self, checkpoint: &Checkpoint) -> Result<Catalog, Doubt> {
        let is_whole = !self.settings.is_empty() && self.keys.len() == self.rotated_at.len() + 1;
        require(is_whole, || "it lacks its settings or keys".into())?;
        let catalog = self.into_catalog();
        for (pair, before) in catalog.keys.windows(2).zip(&catalog.rotated_at) {
            if pair[0].body.logs.public_key != pair[1].body.logs.public_key {
                catalog.check_rotation(&pair[0].body, &pair[1].body, *before)?;
            }
        }
        catalog.check_signed(checkpoint).map(|()| catalog)
    }

    fn into_catalog(self) -> Catalog {
        let Self { head, settings, keys, rotated_at, pins, horizons } = self;
        Catalog { head, settings, keys, rotated_at, pins, horizons, ..Catalog::empty() }
    }
}

impl Catalog {
    /// Reads the entries in order, checks the chain of keys, and checks that the current key signed `checkpoint`.
    pub fn verify<'a>(
        entries: impl IntoIterator<Item = (&'a str, Option<&'a Opening>)>,
        checkpoint: &Checkpoint,
    ) -> Result<Self, Doubt> {
        let catalog = Self::read(entries)?;
        catalog.check_signed(checkpoint).map(|()| catalog)
    }

    pub fn check_signed(&self, checkpoint: &Checkpoint) -> Result<(), Doubt> {
        require(self.head == checkpoint.head, || "the catalog's entries do not add up to its checkpoint".into())?;
        let signed = checkpoint.is_signed_by(&self.keys().logs.public_key);
        require(signed && checkpoint.origin == self.origin(&LogName::Catalog), || {
            "the catalog's checkpoint is not signed by the current log key".into()
        })
    }

    /// As [`Catalog::verify`], for a caller that vouches for the entries in another way.
    pub fn read<'a>(entries: impl IntoIterator<Item = (&'a str, Option<&'a Opening>)>) -> Result<Self, Doubt> {
        Self::empty().read_on(Tree::default(), entries)
    }

    /// Takes in the entries that follow its own, whose tree is `tree`.
    pub fn read_on<'a>(
        mut self,
        mut tree: Tree,
        entries: impl IntoIterator<Item = (&'a str, Option<&'a Opening>)>,
    ) -> Result<Self, Doubt> {
        require(tree.head() == self.head, || "the catalog's entries are of another history".into())?;
        for (leaf, opening) in entries {
            self.take(&tree, leaf, opening).map_err(|doubt| doubt.about(format!("catalog entry {}", tree.size())))?;
            tree.push(crate::merkle::leaf_hash(leaf));
        }
        require(!self.keys.is_empty(), || "the catalog names no keys".into())?;
        Ok(Self { head: tree.head(), ..self })
    }

    fn empty() -> Self {
        Self {
            head: Tree::default().head(),
            settings: Vec::new(),
            keys: Vec::new(),
            rotated_at: Vec::new(),
            pins: Vec::new(),
            dates: Vec::new(),
            logs: Vec::new(),
            explanations: Vec::new(),
            horizons: Vec::new(),
            witnessing: Places::default(),
        }
    }

    /// See [`Abridged`].
    #[must_use]
    pub fn abridged(&self) -> Self {
        Abridged::from(self).into_catalog()
    }

    fn take(&mut self, before: &Tree, leaf: &str, opening: Option<&Opening>) -> Result<(), Doubt> {
        let (leaf, index) = (Leaf::parse(leaf)?, before.size());
        require(index > 0 || leaf.is::<Settings>(), || "the catalog does not start with its settings".into())?;
        self.dates.push(leaf.sealed_at);
        match (leaf.kind.as_str(), opening) {
            (Settings::KIND, _) => {
                let settings: Sealed<Settings> = leaf.open(index, opening)?;
                require(index == 0 || settings.body.archive == self.archive(), || "it renames the archive".into())?;
                self.settings.push(settings);
            }
            (Keys::KIND, _) => {
                let keys: Sealed<Keys> = leaf.open(index, opening)?;
                if let Some(old) = self.keys.last() {
                    let heads = self.check_rotation(&old.body, &keys.body, before.head())?;
                    self.pins.push((index, Some(heads)));
                    self.rotated_at.push(before.head());
                }
                self.keys.push(keys);
            }
            (Heads::KIND, _) => self.pins.push((index, opening.map(|opening| opening.open(&leaf)).transpose()?)),
            (LogCreated::KIND, Some(opening)) => self.logs.push(opening.open(&leaf)?),
            (Horizon::KIND, Some(opening)) => self.horizons.push(opening.open(&leaf)?),
            (Explanation::KIND, Some(_)) => self.explanations.push(leaf.open(index, opening)?),
            (Witnesses::KIND, _) => self.witnessing.witnesses.push(index),
            (Cosigned::KIND, _) => self.witnessing.cosigned.push(index),
            (Refusal::KIND, _) => self.witnessing.refusals.push(index),
            _ => {}
        }
        Ok(())
    }

    fn check_rotation(&self, old: &Keys, new: &Keys, before: Head) -> Result<Heads, Doubt> {
        let signed = new.rotation.as_ref().filter(|rotation| {
            let statement = rotation_statement(self.archive(), before, &new.logs.public_key, &rotation.heads);
            [(old, &rotation.old_signature), (new, &rotation.new_signature)].iter().all(|(keys, signature)| {
                BASE64.decode(signature).is_ok_and(|der| keys.logs.public_key.verify(statement.as_bytes(), &der))
            })
        });
        let unsigned = || Doubt::Failed("the change of keys is not signed by both the old and the new key".into());
        signed.map(|rotation| rotation.heads).ok_or_else(unsigned)
    }

    pub fn archive(&self) -> &str {
        &self.settings[0].body.archive
    }

    pub fn origin(&self, log: &LogName) -> String {
        format!("{}/{log}", self.archive())
    }

    /// The log of this archive that an origin names.
    pub fn log_of(&self, origin: &str) -> Option<LogName> {
        origin.strip_prefix(self.archive())?.strip_prefix('/')?.parse().ok()
    }

    pub fn settings(&self) -> &Settings {
        self.settings_at(self.head.size)
    }

    /// The settings in force when the catalog had `size` entries.
    pub fn settings_at(&self, size: u64) -> &Settings {
        &self.settings.iter().rfind(|settings| settings.index < size).unwrap_or(&self.settings[0]).body
    }

    pub fn keys(&self) -> &Keys {
        &self.keys[self.keys.len() - 1].body
    }

    pub fn key_history(&self) -> &[Sealed<Keys>] {
        &self.keys
    }

    /// The key that auditors are given, as it holds for every checkpoint and bundle, however old.
    pub fn first_key(&self) -> &PublicKey {
        &self.keys[0].body.logs.public_key
    }

    /// Whether the key with this fingerprint vouches for the catalog. Any of its log keys does: at its rotation it
    /// signed the root of all before, and it signed the next rotation or the checkpoint. A trail key signed neither.
    pub fn is_under(&self, fingerprint: Digest) -> bool {
        self.keys.iter().any(|keys| keys.body.logs.public_key.fingerprint() == fingerprint)
    }

    /// The index of the last entry that pinned heads when the catalog had `size` entries.
    pub fn last_pin(&self, size: u64) -> Option<u64> {
        self.pins.iter().map(|(index, _)| *index).rfind(|index| *index < size)
    }

    /// The index of the first entry after `index` that pins heads.
    pub fn next_pin(&self, index: u64) -> Option<u64> {
        self.pins.iter().map(|(at, _)| *at).find(|at| *at > index)
    }

    pub fn last_heads(&self) -> Option<Heads> {
        self.pins.last()?.1
    }

    pub fn heads_at(&self, index: u64) -> Option<Heads> {
        self.pins[self.pins.binary_search_by_key(&index, |(at, _)| *at).ok()?].1
    }

    /// The opened heads that set the clock back, with their indexes.
    pub fn resets(&self) -> impl Iterator<Item = (u64, Heads)> {
        self.pins.iter().filter_map(|(index, heads)| Some((*index, heads.filter(|it| it.reset_from.is_some())?)))
    }

    /// The heads of entry `index`, unless a later reset says that their time was wrong.
    pub fn timely_heads(&self, index: u64) -> Option<Heads> {
        self.heads_at(index).filter(|heads| !self.resets().any(|(at, reset)| index < at && reset.resets(heads.at)))
    }

    /// Which listed key signed this checkpoint of `log`, among the keys for that log's purpose.
    pub fn signer_of(&self, log: &LogName, checkpoint: &Checkpoint) -> Result<KeyStatus, Doubt> {
        require(checkpoint.origin == self.origin(log), || "the checkpoint is of another log".into())?;
        let is_trail = matches!(log, LogName::Trail(_));
        self.status_of(|keys| checkpoint.is_signed_by(&if is_trail { &keys.trail } else { &keys.logs }.public_key))
            .ok_or_else(|| Doubt::Failed("the checkpoint is not signed by a key that the catalog lists".into()))
    }

    /// `None` if the catalog does not list this key for records.
    pub fn record_key_status(&self, key_id: &str) -> Option<KeyStatus> {
        self.status_of(|keys| keys.records == key_id)
    }

    fn status_of(&self, is_it: impl Fn(&Keys) -> bool) -> Option<KeyStatus> {
        let last = self.keys.iter().rposition(|keys| is_it(&keys.body))?;
        let next = self.keys.get(last + 1);
        Some(next.map_or(KeyStatus::Current, |next| KeyStatus::Retired { by: next.index, at: next.sealed_at }))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyStatus {
    Current,
    /// Replaced by the rotation at catalog index `by`. It vouches for nothing beyond the heads pinned there.
    Retired {
        by: u64,
        at: Time,
    },
}
