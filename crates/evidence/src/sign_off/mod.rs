//! An owner's signed statement on a control and quarter.
//!
//! ```text
//! leaves ─▶ pack's digest ─▶ statement ─▶ salted digest ─┐
//!                         other packs' salted digests ───┴▶ nonce ─▶ the provider's ID token
//! ```

mod check;
mod pack;

pub use check::{bar_to_effective, check_nothing_open};
pub use pack::{Excerpt, Pack, Placed, Signed, Standing};
use serde::{Deserialize, Serialize};

use crate::{
    ControlId, Digest, Time,
    entry::{Body, Opening},
    id_token::{Claims, ProviderKey},
    period::Period,
    population::Freeze,
    time::{MINUTE, Window},
    verdict::{Doubt, require},
};

/// No other sign-in's nonce starts so.
pub const NONCE_PREFIX: &str = "tickmark-sign-off-1.";
/// From making a statement to sealing it: time to find a phone and sign in.
pub const MAX_TRIP: i64 = 15 * MINUTE;
/// How far two machines' clocks may differ.
pub const MAX_SKEW: i64 = MINUTE;
/// Some providers date a token five minutes back, to allow for slow clocks.
const BACKDATED: i64 = 5 * MINUTE;
/// Four times that are cut to whole seconds can be off by so much.
const ROUNDING: i64 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    Effective,
    EffectiveWithExceptions,
    NotEffective,
    Declined,
}

impl Meaning {
    pub const ALL: [Self; 4] = [Self::Effective, Self::EffectiveWithExceptions, Self::NotEffective, Self::Declined];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Effective => "effective",
            Self::EffectiveWithExceptions => "effective_with_exceptions",
            Self::NotEffective => "not_effective",
            Self::Declined => "declined",
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Effective => "Effective",
            Self::EffectiveWithExceptions => "Effective with exceptions",
            Self::NotEffective => "Not effective",
            Self::Declined => "Declined",
        }
    }

    /// Today's wording. A statement keeps its own, so no verifier relies on this.
    pub fn text(self, control: &ControlId, period: Period) -> String {
        let reviewed = format!("I have reviewed the pack of {control} for {period}. To the best of my knowledge,");
        match self {
            Self::Effective => format!("{reviewed} the control operated effectively throughout that quarter."),
            Self::EffectiveWithExceptions => format!(
                "{reviewed} the control operated effectively in that quarter, \
                 apart from the exceptions that the pack shows or that I state here."
            ),
            Self::NotEffective => format!("{reviewed} the control did not operate effectively in that quarter."),
            Self::Declined => {
                format!("I decline to sign the pack of {control} for {period}, for the reason that I state here.")
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignerRole {
    Owner,
    Delegate,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub control_id: ControlId,
    /// A quarter.
    pub period: Period,
    /// The quarter as times, so that a new fiscal calendar cannot move it.
    pub window: Window,
    /// The signer's e-mail address.
    pub name: String,
    pub role: SignerRole,
    /// The owner, if a delegate signs.
    #[serde(rename = "for")]
    pub on_behalf_of: Option<String>,
    pub meaning: Meaning,
    pub text: String,
    /// The signer's own; may be empty.
    pub words: String,
    pub pack: Digest,
    /// The checkpoint at which the pack was reviewed.
    pub freeze: Freeze,
    /// The entry of the quarter's last sign-off, so that an old statement cannot be sealed again.
    pub supersedes: Option<u64>,
    /// Before the sign-in.
    pub time: Time,
}

impl Statement {
    /// `owner`, or `delegate of` the owner.
    pub fn capacity(&self) -> String {
        self.on_behalf_of.as_ref().map_or("owner".into(), |owner| format!("delegate of {owner}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Authentication {
    SignOn {
        /// The salted digests of all the statements that the sign-in covers.
        statements: Vec<Digest>,
        id_token: String,
        key: ProviderKey,
        /// The provider cannot be asked to sign someone in afresh, so a session that was open there has answered.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        not_fresh: bool,
    },
    /// The weaker kind: only the emitter says who it was.
    Link {
        /// The link's id in the `grants` log.
        credential: String,
    },
}

impl Authentication {
    pub fn is_link(&self) -> bool {
        matches!(self, Self::Link { .. })
    }

    pub fn is_not_fresh(&self) -> bool {
        matches!(self, Self::SignOn { not_fresh: true, .. })
    }

    pub fn words(&self) -> &'static str {
        match self {
            Self::SignOn { not_fresh: false, .. } => "Fresh single sign-on",
            Self::SignOn { not_fresh: true, .. } => "Single sign-on, with no fresh sign-in",
            Self::Link { .. } => "One-time link (the weaker kind)",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignOff {
    pub control_id: ControlId,
    /// The quarter's first and last second.
    pub from: Time,
    pub to: Time,
    /// A [`Statement`]. Its salt keeps the other packs of one sign-in from being guessed.
    pub statement: Opening,
    pub authentication: Authentication,
}

impl Body for SignOff {
    const KIND: &'static str = "sign_off";

    fn interval(&self) -> Option<(Time, Time)> {
        Some((self.from, self.to))
    }
}

/// What a sign-in carries to cover the statements with these salted digests.
pub fn nonce(statements: &[Digest]) -> String {
    let lines: String = statements.iter().map(|digest| format!("{digest}\n")).collect();
    format!("{NONCE_PREFIX}{}", Digest::of(format!("tickmark statements 1\n{lines}")))
}

impl SignOff {
    pub fn new(statement: &Statement, salt: Digest, authentication: Authentication) -> Self {
        let (control_id, Window { start, end }) = (statement.control_id.clone(), statement.window);
        Self { control_id, from: start, to: end.plus(-1), statement: Opening::new(salt, statement), authentication }
    }

    pub fn open(&self) -> Result<Statement, Doubt> {
        let statement: Statement = serde_json::from_str(&self.statement.body)
            .map_err(|_| Doubt::Failed("its statement is malformed".into()))?;
        let is_ours = statement.control_id == self.control_id
            && statement.window == Window { start: self.from, end: self.to.plus(1) }
            && matches!(statement.period, Period::Quarter(..));
        require(is_ours, || "its statement is of another control or time".into())?;
        Ok(statement)
    }

    /// Checks that the sealed key vouches for the signer and this statement, and for a fresh sign-in unless the
    /// sign-off claims none. `None` for a link.
    pub fn check_sign_in(&self, sealed_at: Time) -> Result<Option<Claims>, Doubt> {
        let Authentication::SignOn { statements, id_token, key, not_fresh } = &self.authentication else {
            return Ok(None);
        };
        let (statement, claims) = (self.open()?, key.open(id_token)?);
        require(statements.contains(&self.statement.digest()) && claims.nonce == nonce(statements), || {
            "the sign-in was not made for this statement".into()
        })?;
        require(claims.email == statement.name, || {
            format!("the sign-in is that of {}, not of {}", claims.email, statement.name)
        })?;
        if *not_fresh {
            let issued_at = claims.issued_at;
            require(
                statement.time.plus(-MAX_SKEW - BACKDATED) <= issued_at && issued_at <= sealed_at.plus(MAX_SKEW),
                || format!("the provider answered at {issued_at}, and not for the statement of {}", statement.time),
            )?;
            return Ok(Some(claims));
        }
        let auth_time =
            claims.auth_time.ok_or_else(|| Doubt::Failed("the provider did not say when the sign-in was".into()))?;
        // Each length is measured by one clock, so this holds however the two differ.
        let (age, trip) =
            (claims.issued_at.second() - auth_time.second(), sealed_at.second() - statement.time.second());
        let is_near = statement.time.plus(-MAX_SKEW) <= auth_time && auth_time <= sealed_at.plus(MAX_SKEW);
        require(age <= trip + ROUNDING && is_near, || {
            format!("the sign-in, at {auth_time}, was not a fresh one for the statement of {}", statement.time)
        })?;
        Ok(Some(claims))
    }
}

/// What a person chose, on the pack as it was at `freeze`.
#[derive(Debug, Clone)]
pub struct Draft {
    pub control: ControlId,
    pub period: Period,
    pub freeze: Freeze,
    pub meaning: Meaning,
    pub words: String,
}

#[cfg(test)]
mod tests;
