//! What an import looks for, and who is Tickmark itself.

use jiff::tz::TimeZone;
use serde::Deserialize;
use tickmark_evidence::{
    Invalid,
    direct::{LogKind, Own, Watched},
};

use super::sql;
use crate::shown;

/// The `[access]` block of `tickmark.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Watch {
    pub buckets: Vec<String>,
    /// The index's table and its views.
    pub index: Vec<String>,
    /// ARNs of roles or users, and Snowflake user names.
    pub portal: Vec<String>,
    pub emitter: Vec<String>,
    /// For an export whose times name none.
    #[serde(skip)]
    pub zone: Option<TimeZone>,
}

impl Watch {
    /// With each name in one spelling. A name that no log could hold is refused, as it would find nothing.
    pub fn checked(mut self) -> Result<Self, Invalid> {
        for bucket in &mut self.buckets {
            let name = bucket.trim().trim_start_matches("s3://").trim_end_matches('/');
            let name = name.rsplit_once(":s3:::").map_or(name, |(_, name)| name).to_ascii_lowercase();
            if name.is_empty() || !name.bytes().all(|c| c.is_ascii_alphanumeric() || b".-".contains(&c)) {
                return Err(Invalid(format!("{} is not a bucket's name; give it without a path", shown(bucket))));
            }
            *bucket = name;
        }
        for name in &mut self.index {
            let refusal = || format!("{} is not a table's name; write it like audit.evidence_index", shown(name));
            *name = sql::name(name).ok_or_else(|| Invalid(refusal()))?;
        }
        for name in self.portal.iter_mut().chain(&mut self.emitter) {
            *name = name.trim().into();
            if name.is_empty() || name.contains('*') || name.eq_ignore_ascii_case("anonymous") {
                return Err(Invalid(format!("{} is not one principal; give an ARN or a user's name", shown(name))));
            }
        }
        Ok(self)
    }

    pub fn watched(&self, kind: LogKind) -> Watched {
        let targets = if kind == LogKind::SnowflakeQueryHistory { &self.index } else { &self.buckets };
        Watched { targets: targets.clone(), portal: self.portal.clone(), emitter: self.emitter.clone() }
    }

    pub(super) fn own(&self, who: &str) -> Option<Own> {
        let is_it = |name: &String| name.eq_ignore_ascii_case(who) || is_session_of(name, who) == Some(true);
        [(Own::Portal, &self.portal), (Own::Emitter, &self.emitter)]
            .into_iter()
            .find_map(|(own, names)| names.iter().any(is_it).then_some(own))
    }
}

/// Logs name `arn:aws:iam::1:role/path/name` as `arn:aws:sts::1:assumed-role/name/session`.
fn is_session_of(role: &str, who: &str) -> Option<bool> {
    let ((account, path), (theirs, session)) = (role.split_once(":role/")?, who.split_once(":assumed-role/")?);
    Some(account.replace(":iam:", ":sts:") == theirs && path.rsplit('/').next() == session.split('/').next())
}
