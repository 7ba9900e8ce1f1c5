//! How often each caller may ask. What a stranger does never counts against someone whose credential is good.

use std::{
    collections::HashMap,
    hash::Hash,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Mutex,
    time::{Duration, Instant},
};

use serde::Deserialize;
use tickmark_audit::locked;
use tickmark_evidence::Digest;

use super::{Caller, Problem, Result, Visit};

const MINUTE: Duration = Duration::from_secs(60);
/// Of each table. It then takes a few megabytes.
const MAX_CALLERS: usize = 20_000;

/// The `[limits]` table of `tickmark.toml`. 0 is no limit.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    requests_per_minute: u32,
    failures_per_minute: u32,
    /// The bodies of all requests under way.
    pub(super) uploads_mib: u32,
    /// Behind the proxy that TLS needs, every connection comes from one address.
    pub address_header: Option<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { requests_per_minute: 30_000, failures_per_minute: 300, uploads_mib: 2048, address_header: None }
    }
}

/// A minute's allowance for each key, which refills evenly.
struct Allowances<K> {
    per_minute: u32,
    /// When each is whole again.
    whole_at: Mutex<HashMap<K, Instant>>,
}

impl<K: Eq + Hash> Allowances<K> {
    fn new(per_minute: u32) -> Self {
        Self { per_minute, whole_at: Mutex::default() }
    }

    /// The error is the seconds until there is one to take.
    fn take(&self, key: K, now: Instant) -> Result<(), u64> {
        let Some(cost) = MINUTE.checked_div(self.per_minute) else { return Ok(()) };
        let mut all = locked(&self.whole_at);
        if all.len() >= MAX_CALLERS {
            all.retain(|_, at| *at > now);
            // Forgetting lets too many in for a minute. Refusing would let a crowd shut everyone out.
            if all.len() > MAX_CALLERS / 2 {
                all.clear();
            }
        }
        let whole_at = all.entry(key).or_insert(now);
        let later = (*whole_at).max(now) + cost;
        match (later - now).saturating_sub(MINUTE) {
            Duration::ZERO => {
                *whole_at = later;
                Ok(())
            }
            wait => Err(wait.as_secs_f64().ceil() as u64),
        }
    }

    /// A refusal starts with `what`, as in "too many requests".
    fn spend(&self, key: K, what: &str) -> Result<()> {
        let why = || format!("{what}: the limit is {} a minute", self.per_minute);
        self.take(key, Instant::now()).map_err(|seconds| Problem::Busy { why: why(), seconds })
    }
}

pub struct Rates {
    live: Allowances<Digest>,
    ended: Allowances<Digest>,
    visitors: Allowances<IpAddr>,
    /// Strangers of no known address share one.
    failures: Allowances<Option<IpAddr>>,
    /// The refusals that go in the trail, by credential and by whether it is live.
    noted: Allowances<(Digest, bool)>,
}

impl Rates {
    pub fn new(limits: &Limits) -> Self {
        Self {
            live: Allowances::new(limits.requests_per_minute),
            ended: Allowances::new(limits.failures_per_minute),
            visitors: Allowances::new(limits.requests_per_minute),
            failures: Allowances::new(limits.failures_per_minute),
            noted: Allowances::new(1),
        }
    }

    /// The header's last entry, which the proxy wrote. Those before it are the client's own word.
    fn address(visit: &Visit) -> Option<IpAddr> {
        let line = visit.headers.get_all(visit.portal.settings.limits.address_header.as_deref()?).iter().next_back()?;
        let text = line.to_str().ok()?.rsplit(',').next()?.trim();
        let address: IpAddr = text.parse().or_else(|_| text.parse::<SocketAddr>().map(|it| it.ip())).ok()?;
        Some(match address.to_canonical() {
            // One subscriber has a whole /64.
            IpAddr::V6(it) => Ipv6Addr::from_bits(it.to_bits() >> 64 << 64).into(),
            other => other,
        })
    }

    /// Visitors of no known address are not counted, or one of them could keep all others from signing in.
    pub fn admit(&self, visit: &Visit, caller: Option<&Caller>) -> Result<()> {
        match (caller.map(|it| (it.credential.secret_sha256, it.is_live)), Self::address(visit)) {
            (Some((key, true)), _) => self.live.spend(key, "too many requests with this token or sign-in"),
            (Some((key, false)), _) => {
                self.ended.spend(key, "too many requests with a token or sign-in that has ended")
            }
            (None, Some(key)) => self.visitors.spend(key, "too many requests from your address"),
            (None, None) => Ok(()),
        }
    }

    /// Counts a stranger's token or sign-in that was refused. Past the limit, the answer says to slow down as well.
    pub fn failed(&self, visit: &Visit, refusal: Problem) -> Problem {
        let what = format!("{refusal}. Also, too many failed sign-ins and unknown tokens");
        self.failures.spend(Self::address(visit), &what).err().unwrap_or(refusal)
    }

    /// One refusal a minute shows a flood in the trail, which nothing can erase, and does not fill it.
    pub fn is_worth_noting(&self, caller: &Caller) -> bool {
        self.noted.take((caller.credential.secret_sha256, caller.is_live), Instant::now()).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_refills_evenly_and_refusals_cost_nothing() {
        let (allowances, start) = (Allowances::new(3), Instant::now());
        let at = |seconds| allowances.take("a", start + Duration::from_secs(seconds));
        assert_eq!([0, 0, 0, 0, 19, 20, 20].map(at), [Ok(()), Ok(()), Ok(()), Err(20), Err(1), Ok(()), Err(20)]);
        assert_eq!([900; 4].map(at), [Ok(()), Ok(()), Ok(()), Err(20)]);
    }

    #[test]
    fn a_crowd_is_let_in_and_forgotten() {
        let (allowances, now) = (Allowances::new(1), Instant::now());
        assert!((0..3 * MAX_CALLERS).all(|key| allowances.take(key, now).is_ok()));
        assert!(locked(&allowances.whole_at).len() <= MAX_CALLERS);
    }
}
