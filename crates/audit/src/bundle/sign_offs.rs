//! The sign-offs in a bundle's proofs. Each has a state of its own: an unpinned provider spoils nothing else.

use serde::Serialize;
use tickmark_evidence::{
    catalog::Catalog,
    id_token::Claims,
    population::{Population, PopulationProof},
    sign_off::{Authentication, Meaning, Signed, check_nothing_open},
    verdict::Doubt,
};

use super::report::Report;

#[derive(Serialize)]
pub struct CheckedSignOff {
    #[serde(flatten)]
    pub signed: Signed,
    /// `verified`, `not_fresh`, `weaker`, `unchecked` or `failed`.
    pub state: &'static str,
    /// Whether its token vouches for the signer's address, under a key that the reader gave.
    pub address_confirmed: bool,
    pub detail: String,
}

/// As they stand at the proof's checkpoint, which may be later than the population's freeze.
pub fn check(
    proof: &PopulationProof,
    population: &Population,
    catalog: &Catalog,
    pinned: &[String],
    report: &mut Report,
) {
    let read = || {
        let excerpt = proof.excerpt(&population.control_id, population.window)?;
        Ok((excerpt.signed(proof.anchor.checkpoint.head.size)?, proof.log.hashes()?, excerpt))
    };
    let subject = format!("the sign-offs of {}", population.period);
    let Some((all, hashes, excerpt)) = report.note("sign_off", &subject, read()) else { return };
    for (signed, sealed) in all.into_iter().zip(&excerpt.sign_offs) {
        let checked = excerpt.check(sealed, catalog, |it| it.is_prefix_of(&hashes)).and_then(|claims| {
            if signed.statement.meaning == Meaning::Effective {
                let Signed { statement, sealed_at, .. } = &signed;
                let signed = excerpt.population_as_signed(statement, *sealed_at, population, &proof.log, catalog)?;
                check_nothing_open(&signed)?;
            }
            Ok(claims)
        });
        let mut address_confirmed = false;
        let (state, detail) = match (checked, &signed.authentication) {
            (Err(Doubt::Failed(why)), _) => {
                report.fail("sign_off", &format!("entry {}", signed.entry), &why);
                ("failed", why)
            }
            (Err(Doubt::Unchecked(why)), _) => ("unchecked", why),
            (Ok(Some(claims)), Authentication::SignOn { key, not_fresh, .. }) if pinned.contains(&key.thumbprint()) => {
                address_confirmed = claims.is_confirmed;
                (if *not_fresh { "not_fresh" } else { "verified" }, shown(&claims, *not_fresh))
            }
            (Ok(_), Authentication::SignOn { key, .. }) => {
                let advice = "get the provider's keys another way, and give them with --provider-key";
                (
                    "unchecked",
                    format!("its token is signed by the key {}, which you did not give; {advice}", key.thumbprint()),
                )
            }
            (Ok(_), Authentication::Link { .. }) => {
                ("weaker", "it was made with a one-time link, so only the company says who signed".into())
            }
        };
        report.sign_offs.push(CheckedSignOff { signed, state, address_confirmed, detail });
    }
}

/// All that a token under a pinned key shows.
fn shown(claims: &Claims, not_fresh: bool) -> String {
    let (issuer, whom) = (&claims.issuer, if claims.is_confirmed { "this person" } else { "an account" });
    let mut shown = if not_fresh {
        format!(
            "{issuer} answered for this statement in a browser where {whom} was signed in; \
             that does not show who was at that browser, or what they saw"
        )
    } else {
        format!("{issuer} authenticated {whom} for this statement; that does not show what they saw")
    };
    if !claims.is_confirmed {
        shown += ". The token gives the signer's address without vouching for it, so that is the company's word";
    }
    shown
}

/// What follows from a log that anyone could have signed is not verified.
pub fn distrust(report: &mut Report) {
    for it in report.sign_offs.iter_mut().filter(|it| it.state != "failed") {
        (it.state, it.detail) = ("unchecked", "nothing vouches for the log that holds it".into());
        it.address_confirmed = false;
    }
}
