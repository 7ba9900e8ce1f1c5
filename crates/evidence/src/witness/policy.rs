//! Which witnesses a reader asks for, as keys or as a C2SP `tlog-policy`.
//!
//! ```text
//! log VKEY [URL]
//! witness NAME VKEY [URL]
//! group NAME all|any|K MEMBER...
//! quorum NAME
//! ```

use std::{
    collections::HashMap,
    sync::{Arc, PoisonError, RwLock},
};

use itertools::Itertools;

use super::{Trust, VerifierKey};
use crate::{Digest, Invalid, Time, checkpoint::Checkpoint, verdict::Doubt};

#[derive(Debug, Clone)]
enum Node {
    /// By its place among the keys.
    Witness(usize),
    /// So many of these earlier nodes.
    Group(usize, Vec<usize>),
}

/// When each of a policy's witnesses cosigned, in the order of its keys.
pub type Cosignatures = Vec<Option<Time>>;

#[derive(Debug, Clone, Default)]
pub struct Policy {
    keys: Vec<VerifierKey>,
    nodes: Vec<Node>,
    quorum: usize,
    /// By the note's digest, as every proof of an export holds the same notes.
    checked: Arc<RwLock<HashMap<Digest, Cosignatures>>>,
}

impl Policy {
    /// `quorum` of these witnesses, or else all.
    pub fn of_keys(keys: Vec<VerifierKey>, quorum: Option<&str>) -> Result<Self, Invalid> {
        let mut policy = Self::default();
        let members = keys.into_iter().map(|key| policy.witness(key)).try_collect()?;
        policy.quorum = policy.group(quorum.unwrap_or("all"), members)?;
        Ok(policy)
    }

    /// With the archives that its `log` lines name.
    pub(super) fn read(text: &str) -> Result<(Self, Vec<String>), Invalid> {
        let (mut policy, mut archives, mut quorum) = (Self::default(), Vec::new(), None);
        let mut named: HashMap<&str, usize> = HashMap::new();
        let mut take = |line| {
            let find = |name: &str| {
                let unknown = || Invalid(format!("{name:?} is no witness or group of an earlier line"));
                named.get(name).copied().ok_or_else(unknown)
            };
            let (name, node) = match str::split_whitespace(line).collect_vec()[..] {
                [] => return Ok(()),
                [first, ..] if first.starts_with('#') => return Ok(()),
                ["log", key] | ["log", key, _] => {
                    archives.push(Trust::archive_named(VerifierKey::origin_in(key)?.as_str()));
                    return Ok(());
                }
                ["quorum", "none"] => return Err(Invalid("it asks for no witness; name a witness or a group".into())),
                ["quorum", name] if quorum.is_none() => return find(name).map(|node| quorum = Some(node)),
                ["quorum", _] => return Err(Invalid("it is a second quorum; keep one".into())),
                ["witness", name, key] | ["witness", name, key, _] => {
                    (name, policy.witness(VerifierKey::of_witness(key)?)?)
                }
                ["group", name, need, ref members @ ..] => {
                    (name, policy.group(need, members.iter().map(|it| find(it)).try_collect()?)?)
                }
                _ => return Err(Invalid("it is not a whole `log`, `witness`, `group` or `quorum` line".into())),
            };
            match named.insert(name, node) {
                None if name != "none" => Ok(()),
                _ => Err(Invalid(format!("the name {name:?} is taken; choose another"))),
            }
        };
        for (number, line) in (1..).zip(text.lines()) {
            take(line).map_err(|Invalid(why)| Invalid(format!("line {number} of the policy: {why}")))?;
        }
        policy.quorum = quorum.ok_or_else(|| Invalid("the policy has no `quorum` line; add one at its end".into()))?;
        Ok((policy, archives))
    }

    fn witness(&mut self, key: VerifierKey) -> Result<usize, Invalid> {
        if self.keys.iter().any(|known| known.is_same(&key)) {
            return Err(Invalid(format!("the key of {} is given twice, and counts once; leave one out", key.name())));
        }
        self.nodes.push(Node::Witness(self.keys.len()));
        self.keys.push(key);
        Ok(self.nodes.len() - 1)
    }

    fn group(&mut self, need: &str, members: Vec<usize>) -> Result<usize, Invalid> {
        let all = members.len();
        let number = match need {
            "all" => Some(all),
            "any" => Some(1),
            number => number.parse().ok(),
        };
        let number = number.filter(|it| (1..=all).contains(it)).ok_or_else(|| {
            Invalid(format!("{need:?} of {all} witnesses is no quorum; ask for at least one, and at most all"))
        })?;
        let grouped = self.nodes.iter().flat_map(|node| match node {
            Node::Group(_, members) => &members[..],
            Node::Witness(_) => &[],
        });
        if !grouped.chain(&members).all_unique() {
            return Err(Invalid("a witness or group is a member twice, and would count twice; name it once".into()));
        }
        self.nodes.push(Node::Group(number, members));
        Ok(self.nodes.len() - 1)
    }

    pub fn keys(&self) -> &[VerifierKey] {
        &self.keys
    }

    pub fn cosignatures(&self, checkpoint: &Checkpoint) -> Result<Cosignatures, Doubt> {
        let digest = Digest::of(checkpoint.to_string());
        if let Some(times) = self.checked.read().unwrap_or_else(PoisonError::into_inner).get(&digest) {
            return Ok(times.clone());
        }
        let times: Cosignatures = self.keys.iter().map(|key| checkpoint.cosigned_at(key)).try_collect()?;
        self.checked.write().unwrap_or_else(PoisonError::into_inner).insert(digest, times.clone());
        Ok(times)
    }

    /// The time by which the quorum had cosigned.
    pub fn quorum_at(&self, times: &Cosignatures) -> Option<Time> {
        let mut met: Vec<Option<Time>> = Vec::new();
        for node in &self.nodes {
            met.push(match node {
                Node::Witness(place) => times[*place],
                Node::Group(need, members) => members.iter().filter_map(|it| met[*it]).sorted().nth(need - 1),
            });
        }
        *met.get(self.quorum)?
    }
}
