//! That the portal's credentials can neither store evidence nor sign it.

use anyhow::{Context, Result, ensure};
use tickmark_archive::{
    Clock, aws,
    keys::{Kms, MacChecker, is_in_kms},
    posture::{Check, Subject},
    store::S3,
};
use tickmark_evidence::{Digest, catalog::Catalog};

use crate::home::Home;

const WRITES: Subject = Subject("portal's writes");
const KEYS: Subject = Subject("portal's keys");

/// Where the portal's are found. They are never guessed: any reader's would pass.
#[derive(Clone, Copy)]
pub enum Credentials<'a> {
    Own,
    Profile(&'a str),
}

impl Credentials<'_> {
    fn config(self) -> std::io::Result<aws::SdkConfig> {
        match self {
            Self::Own => aws::config().cloned(),
            Self::Profile(name) => aws::config_of(name),
        }
    }
}

pub fn checks(home: &Home, catalog: &Catalog, portal: Option<Credentials>) -> Vec<Check> {
    let probe = |it: Subject, probe: &dyn Fn(&aws::SdkConfig) -> Result<Check>| match portal {
        Some(portal) => (portal.config().map_err(Into::into).and_then(|sdk| probe(&sdk)))
            .unwrap_or_else(|error| it.failed(format!("{error:#}"))),
        None => it.unchecked(
            "the portal's credentials are not known here",
            "give --portal-profile PROFILE, or run `tickmark doctor --as-portal` where the portal runs",
        ),
    };
    let mut checks = Vec::from_iter(home.bucket.as_ref().map(|_| probe(WRITES, &|sdk| writes(home, catalog, sdk))));
    checks.push(match is_in_kms(&catalog.keys().records) && is_in_kms(&catalog.keys().logs.key_id) {
        true => probe(KEYS, &|sdk| keys(catalog, &Kms::new(sdk))),
        false => KEYS.warning(
            "the keys are files, so whoever captures the portal may sign evidence",
            "move them to KMS: `tickmark keys rotate --mac-key KEY --log-key KEY --trail-key KEY`",
        ),
    });
    checks
}

fn writes(home: &Home, catalog: &Catalog, sdk: &aws::SdkConfig) -> Result<Check> {
    let bucket = S3::new(sdk, home.config.archive.as_ref().context("there is no bucket")?)?;
    // Credentials that may do nothing at all are not the portal's.
    let keys = bucket.evidence_keys().context("the portal's credentials cannot read the archive")?;
    ensure!(!keys.is_empty(), "the bucket holds no object to try a put on");
    let until = Clock::default().now().plus_years(catalog.settings().retention_years);
    for key in &keys {
        if bucket.may_put(key, until)? {
            let fix = format!("allow the portal's role s3:PutObject only on arn:aws:s3:::{}/_trail/*", bucket.name());
            return Ok(WRITES.problem(format!("the portal may write evidence, as at {key}"), fix));
        }
    }
    Ok(WRITES.ok(format!("a put was denied at {} sample keys, one for each kind of evidence", keys.len())))
}

fn keys(catalog: &Catalog, kms: &Kms) -> Result<Check> {
    let (records, logs) = (&catalog.keys().records, &catalog.keys().logs.key_id);
    let rights = [(kms.may_mac(records)?, "kms:GenerateMac", records), (kms.may_sign(logs)?, "kms:Sign", logs)];
    let held: Vec<_> = rights.iter().filter(|it| it.0).map(|(_, action, key)| format!("{action} on {key}")).collect();
    if !held.is_empty() {
        return Ok(KEYS.problem("the portal may sign evidence", format!("deny its role {}", held.join(" and "))));
    }
    let nothing = Digest::default();
    kms.verify_mac(records, nothing, nothing).context("the portal's credentials cannot check a record")?;
    Ok(KEYS.ok("it may check records, and may sign neither records nor logs"))
}
