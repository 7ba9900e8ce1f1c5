//! `doctor`: how an archive is set up, and what would make it safer.

mod clock;
mod keys;
mod portal;
mod sign_on;
mod witnesses;

use anyhow::Result;
use clap::Args;
use serde::Deserialize;
use serde_json::json;
use tickmark_archive::{
    Archive, CatalogView, Clock, Error,
    posture::{Check, Outcome, Subject},
};
use tickmark_evidence::{health::BuiltIn, verdict::Doubt, words::count};

use crate::{Status, cli::Global, commands::init::RETENTION_YEARS, health, home::Home};
use portal::Credentials;

/// The `[doctor]` table of `tickmark.toml`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// An SNTP server, as `HOST` or `HOST:PORT`.
    time_server: Option<String>,
    portal_profile: Option<String>,
}

#[derive(Args)]
pub struct Doctor {
    /// The AWS profile with the portal's credentials, to show that they cannot write evidence
    #[arg(long, value_name = "PROFILE")]
    portal_profile: Option<String>,
    /// This command runs with the portal's credentials
    #[arg(long, conflicts_with = "portal_profile")]
    as_portal: bool,
    /// Seal each check's name and outcome as a run of a built-in control, for the health page
    #[arg(long, conflicts_with = "as_portal")]
    seal: bool,
}

/// Every check that applies to this home. None writes anything.
pub fn checks(home: &Home, portal: Option<Credentials>) -> Vec<Check> {
    let portal = portal.or(home.config.doctor.portal_profile.as_deref().map(Credentials::Profile));
    let (archive, it) = (home.archive(), Subject("catalog"));
    let catalog = archive.catalog();
    let mut checks = vec![match &catalog {
        Ok(catalog) => it.ok(format!("{}, signed by its listed key", catalog.archive())),
        Err(Error::Damaged(why)) => it.problem(why, "run `tickmark verify`, and restore what it names"),
        Err(error) => it.failed(error),
    }];
    let years = catalog.as_ref().map_or(RETENTION_YEARS, |catalog| catalog.settings().retention_years);
    match &home.bucket {
        Some(bucket) => checks.extend(bucket.posture(years, Clock::default().now())),
        None => checks.push(Subject("storage").warning(
            "a folder has no locks and no replica: it is tamper-evident, not tamper-proof",
            "keep the output of `tickmark checkpoint` elsewhere; for production, use `init --archive s3://BUCKET`",
        )),
    }
    checks.push(clock::drift(home));
    if let Ok(catalog) = catalog {
        checks.push(clock::sealing(&archive, &catalog));
        checks.extend(keys::checks(home, &catalog));
        checks.extend(portal::checks(home, &catalog, portal));
        checks.extend(stamps(&archive, &catalog));
        checks.extend(witnesses::checks(home, &catalog, matches!(portal, Some(Credentials::Own))));
    }
    // Only the emitter talks to providers.
    if !matches!(portal, Some(Credentials::Own)) {
        checks.extend(sign_on::checks(home));
    }
    checks
}

fn stamps(archive: &Archive, catalog: &CatalogView) -> Option<Check> {
    archive.authority.as_ref()?.url.as_ref()?;
    let (it, fix) = (Subject("stamps"), "run `tickmark checkpoint`, which stamps now or says why it cannot");
    let last = match catalog.stamps() {
        Ok(mut stamps) => stamps.pop().map(|stamp| stamp.body),
        Err(error) => return Some(it.failed(error)),
    };
    // A rotation pins heads too, but is not stamped.
    let is_rotation = |index: &u64| catalog.key_history().iter().any(|keys| keys.index == *index);
    let heads = catalog.pins.iter().map(|(index, _)| *index).rfind(|index| !is_rotation(index));
    let newest = last.filter(|stamp| heads < Some(stamp.checkpoint.head.size));
    Some(match newest.map(|it| archive.check_stamp(catalog, &it)) {
        None => it.warning("the newest heads have no stamp", fix),
        Some(Ok(stamped)) => it.ok(format!("the newest is of {}, by {}", stamped.time, stamped.authority)),
        Some(Err(Doubt::Failed(why))) => it.problem(why, "run `tickmark verify`"),
        Some(Err(Doubt::Unchecked(why))) => it.failed(why),
    })
}

impl Doctor {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let (home, began) = (global.open()?, Clock::default().now());
        let given =
            self.portal_profile.as_deref().map(Credentials::Profile).or(self.as_portal.then_some(Credentials::Own));
        let checks = checks(&home, given);
        let counted = |outcome| checks.iter().filter(|check| check.outcome == outcome).count() as u64;
        let [problems, warnings, unchecked] = [Outcome::Problem, Outcome::Warning, Outcome::Unchecked].map(counted);
        let report = json!({ "checks": checks, "problems": problems, "warnings": warnings, "unchecked": unchecked });
        global.report(&report, || {
            checks.iter().for_each(print);
            let (problems, warnings) = (count(problems, "problem"), count(warnings, "warning"));
            let all = count(checks.len() as u64, "check");
            say!("\n{problems} and {warnings}; {unchecked} of {all} could not be checked.");
        })?;
        if self.seal {
            health::seal(&home, BuiltIn::Posture, health::outcomes::of_doctor(&checks, began))?;
            complain!("Sealed this outcome as a run of {}.", BuiltIn::Posture.id());
        }
        Ok(Status::of(problems > 0, unchecked > 0))
    }
}

fn print(Check { name, outcome, detail, fix }: &Check) {
    let word = match outcome {
        Outcome::Ok => "ok",
        Outcome::Warning => "warning",
        Outcome::Problem => "PROBLEM",
        Outcome::Unchecked => "could not be checked",
    };
    say!("{name:<18}{word}: {detail}");
    if let Some(fix) = fix {
        say!("{:<18}fix: {fix}", "");
    }
}
