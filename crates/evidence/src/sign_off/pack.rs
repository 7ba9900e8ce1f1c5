//! A pack's digest, and the standing of the sign-offs on it. Leaves are enough for the digest: no run is opened.

use serde::Serialize;

use super::{Authentication, SignOff, Statement};
use crate::{
    ControlId, Digest, Time,
    definition::Definition,
    delegation::Delegation,
    entry::{Body, Leaf, Sealed},
    period::Period,
    schedule::Schedule,
    time::Window,
    verdict::{Doubt, require},
};

#[derive(Debug, Clone)]
pub struct Placed {
    pub index: u64,
    pub hash: Digest,
    pub leaf: Leaf,
}

/// What the packs of some period follow from, in the log's order.
#[derive(Debug, Clone)]
pub struct Excerpt {
    pub control: ControlId,
    pub definitions: Vec<Sealed<Definition>>,
    pub delegations: Vec<Sealed<Delegation>>,
    /// At least the definitions' leaves, and all that concern the period's reach.
    pub leaves: Vec<Placed>,
    /// Those whose quarters lie within the period.
    pub sign_offs: Vec<Sealed<SignOff>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pack {
    pub digest: Digest,
    /// The entries that it covers.
    #[serde(skip)]
    pub entries: Vec<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Current,
    /// Evidence of its quarter was sealed after it.
    Overtaken,
    /// A later sign-off replaces it.
    Superseded,
}

impl Standing {
    pub fn words(self) -> &'static str {
        match self {
            Self::Current => "Current",
            Self::Overtaken => "Overtaken",
            Self::Superseded => "Superseded",
        }
    }
}

/// A sign-off as it stands at one size of its log. That it is sound is not yet checked.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Signed {
    pub entry: u64,
    pub sealed_at: Time,
    pub statement: Statement,
    pub authentication: Authentication,
    pub standing: Standing,
    /// The pack's entries that were sealed after the review.
    pub late: Vec<u64>,
}

impl Leaf {
    /// Whether it is a sign-off whose whole quarter lies in `window`. No other is opened to that period's reader.
    pub fn is_sign_off_within(&self, window: Window) -> bool {
        self.is::<SignOff>() && self.from.zip(self.to).is_some_and(|(from, to)| window.holds(from) && window.holds(to))
    }
}

impl Excerpt {
    pub fn schedule(&self, size: u64) -> Result<Schedule, Doubt> {
        let definitions = self.definitions.iter().filter(|it| it.index < size).cloned().collect();
        Schedule::new(definitions).map_err(|why| Doubt::Unchecked(why.0))
    }

    /// The pack of the quarter `period`, whose times are `window`, when the log had `size` entries.
    pub fn pack(&self, period: Period, window: Window, size: u64) -> Result<Pack, Doubt> {
        let schedule = self.schedule(size)?;
        let (ours, governing) = (schedule.own_times(window), schedule.governing(window));
        let counts = |it: &&Placed| match it.leaf.from {
            // A future kind counts too, so that old and new verifiers agree.
            Some(_) => it.leaf.concerns(ours) && !it.leaf.is::<SignOff>(),
            None => governing.contains(&it.index),
        };
        let leaves: Vec<_> = self.leaves.iter().filter(|it| it.index < size).filter(counts).collect();
        let lines: String = leaves.iter().map(|it| format!("{} {}\n", it.index, it.hash)).collect();
        let text = format!("tickmark pack 1\n{}\n{period}\n{}\n{}\n{lines}", self.control, window.start, window.end);
        Ok(Pack { digest: Digest::of(text), entries: leaves.iter().map(|it| it.index).collect() })
    }

    /// Every sign-off below `size`, oldest first. A quarter's last is current or overtaken.
    pub fn signed(&self, size: u64) -> Result<Vec<Signed>, Doubt> {
        let all: Vec<_> = self.sign_offs.iter().filter(|it| it.index < size).collect();
        let read = |Sealed { index, sealed_at, body }: &Sealed<SignOff>| {
            let statement = body.open()?;
            require(statement.control_id == self.control, || "it is of another control".into())?;
            let pack = self.pack(statement.period, statement.window, size)?;
            let standing = match () {
                () if all.iter().any(|it| it.index > *index && it.body.interval() == body.interval()) => {
                    Standing::Superseded
                }
                () if pack.digest == statement.pack => Standing::Current,
                () => Standing::Overtaken,
            };
            let late = pack.entries.into_iter().filter(|entry| *entry >= statement.freeze.head.size).collect();
            let authentication = body.authentication.clone();
            Ok(Signed { entry: *index, sealed_at: *sealed_at, statement, authentication, standing, late })
        };
        let about = |index| move |doubt: Doubt| doubt.about(format!("the sign-off in entry {index}"));
        all.iter().map(|it| read(it).map_err(about(it.index))).collect()
    }

    /// The entry that a sign-off of the quarter `window` would supersede at `size`.
    pub fn last_sign_off(&self, window: Window, size: u64) -> Option<u64> {
        let is_its = |it: &&Sealed<SignOff>| it.body.interval() == Some((window.start, window.end.plus(-1)));
        self.sign_offs.iter().filter(|it| it.index < size).rfind(is_its).map(|it| it.index)
    }
}
