//! `keys`, the flags that name keys in KMS, and the warning of an overdue key.

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use tickmark_archive::{
    Archive, Clock, Purpose,
    keys::{Named, ROTATE_AFTER_DAYS, bare_id, is_in_kms, kms},
};
use tickmark_evidence::{
    catalog::{self, Catalog},
    entry::Sealed,
};

use crate::{Status, cli::Global, terminal};

#[derive(Subcommand)]
pub enum Keys {
    /// Print the first log key, which auditors pin, as PEM
    Export,
    /// List every key that the catalog has named
    List,
    /// Name new keys; what the old ones sealed still verifies
    Rotate {
        /// Rotate only this purpose's key [default: those named below, or else all]
        #[arg(long, value_parser = Purpose::ALL.map(Purpose::name))]
        purpose: Vec<String>,
        #[command(flatten)]
        named: KeyFlags,
    },
}

impl Keys {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let emitter = home.emitter();
        let catalog = emitter.archive().catalog()?;
        let fingerprint = catalog.first_key().fingerprint();
        match self {
            Self::Export => {
                let pem = catalog.first_key().to_pem();
                global.report(&json!({ "pem": pem, "fingerprint": fingerprint }), || {
                    say!("{}", pem.trim_end());
                    complain!("Fingerprint: {fingerprint}");
                })
            }
            Self::List => {
                let row = |Sealed { sealed_at, body, .. }: &Sealed<catalog::Keys>| {
                    [&sealed_at.to_string(), &body.records, &body.logs.key_id, &body.trail.key_id].map(String::clone)
                };
                let rows: Vec<_> = catalog.key_history().iter().map(row).collect();
                let keys = rows.iter().map(|[since, records, logs, trail]| json!({ "since": since, "records": records, "logs": logs, "trail": trail }));
                let (keys, overdue) = (keys.collect::<Vec<_>>(), overdue(&catalog).is_some());
                warn_if_overdue(emitter.archive());
                global.report(&json!({ "keys": keys, "fingerprint": fingerprint, "overdue": overdue }), || {
                    terminal::table(["SINCE", "RECORDS", "LOGS", "TRAIL"], rows);
                })
            }
            Self::Rotate { purpose, named } => {
                let is_all = purpose.is_empty() && !Purpose::ALL.into_iter().any(|it| named.has(it));
                let chosen =
                    Purpose::ALL.into_iter().filter(|it| is_all || purpose.iter().any(|name| name == it.name()));
                let files: Vec<_> = chosen.filter(|it| !named.has(*it)).collect();
                if let Some(it) = files.iter().find(|it| is_in_kms(it.key_id(catalog.keys()))) {
                    bail!("the {} key is in KMS; make a new key there, and name it with {}", it.name(), flag(*it));
                }
                let keys = emitter.rotate(named.resolve(Some(&home.config.session_key))?, &files)?;
                let (records, logs, trail) = (&keys.records, &keys.logs.key_id, &keys.trail.key_id);
                global.report(&json!({ "records": records, "logs": logs, "trail": trail }), || {
                    say!("The current keys are {records}, {logs} and {trail}.");
                    if !files.is_empty() {
                        say!("Back up keys/ again.");
                    }
                    say!("Keep the old keys usable: they check old records. Auditors keep the fingerprint that they have.");
                })
            }
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Keys in AWS KMS, each an alias, an id or an ARN")]
pub struct KeyFlags {
    /// The HMAC_256 key that signs records
    #[arg(long, value_name = "KEY")]
    mac_key: Option<String>,
    /// The ECC_NIST_P256 key that signs the logs' checkpoints
    #[arg(long, value_name = "KEY")]
    log_key: Option<String>,
    /// The ECC_NIST_P256 key that signs the portal's trail
    #[arg(long, value_name = "KEY")]
    trail_key: Option<String>,
}

impl KeyFlags {
    fn has(&self, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Records => self.mac_key.is_some(),
            Purpose::Logs => self.log_key.is_some(),
            Purpose::Trail => self.trail_key.is_some(),
        }
    }

    /// Each alias is followed here, once. The catalog holds only ARNs.
    fn resolve(&self, session_key: Option<&str>) -> Result<Named> {
        let signing = |key: &Option<String>| key.as_deref().map(|key| kms()?.signing_key(key)).transpose();
        let records = self.mac_key.as_deref().map(|key| kms()?.mac_key(key)).transpose().context("--mac-key")?;
        ensure!(
            records.as_deref().zip(session_key).is_none_or(|(a, b)| bare_id(a) != bare_id(b)),
            "one key cannot sign both records and session cookies, or a portal could forge a record; name two keys"
        );
        let logs = signing(&self.log_key).context("--log-key")?;
        Ok(Named { records, logs, trail: signing(&self.trail_key).context("--trail-key")? })
    }
}

fn flag(purpose: Purpose) -> &'static str {
    match purpose {
        Purpose::Records => "--mac-key",
        Purpose::Logs => "--log-key",
        Purpose::Trail => "--trail-key",
    }
}

#[derive(Args)]
pub struct FirstKeyFlags {
    #[command(flatten)]
    keys: KeyFlags,
    /// Another HMAC_256 key, for session cookies [default: a file in keys/, which all servers must share]
    #[arg(long, value_name = "KEY")]
    session_key: Option<String>,
}

/// A new archive's keys in KMS. Those not named become files.
#[derive(Default)]
pub struct FirstKeys {
    pub named: Named,
    pub session_key: Option<String>,
}

impl FirstKeys {
    pub fn advice(&self) -> &'static str {
        match (&self.named.records, &self.session_key) {
            (None, _) => "Back up keys/ now.",
            (Some(_), None) => "Never delete its keys in KMS. Every server needs the session key in keys/.",
            (Some(_), Some(_)) => "Never delete its keys in KMS.",
        }
    }
}

impl FirstKeyFlags {
    /// Tries the keys too, so that a wrong one is refused before anything is made.
    pub fn resolve(&self) -> Result<FirstKeys> {
        let lacking = Vec::from_iter(Purpose::ALL.into_iter().filter(|it| !self.keys.has(*it)).map(flag));
        let is_embedded = lacking.len() == Purpose::ALL.len();
        ensure!(is_embedded || lacking.is_empty(), "an archive has three keys; give {} too", lacking.join(" and "));
        let session_key = self.session_key.as_deref().map(|key| kms()?.mac_key(key));
        let session_key = session_key.transpose().context("--session-key")?;
        let named = self.keys.resolve(session_key.as_deref())?;
        if !is_embedded {
            named.check(kms()?, None)?;
        }
        Ok(FirstKeys { named, session_key })
    }
}

/// What is wrong and what to do, if the records key is overdue.
pub fn overdue(catalog: &Catalog) -> Option<(String, &'static str)> {
    let days = Purpose::Records.key_age(catalog, Clock::default().now());
    let fix = match is_in_kms(&catalog.keys().records) {
        true => "make a new HMAC_256 key in KMS, and run `tickmark keys rotate --mac-key KEY`",
        false => "run `tickmark keys rotate --purpose records`",
    };
    let detail = format!("the records key is {days} days old, and overdue for its {ROTATE_AFTER_DAYS}-day rotation");
    (days >= ROTATE_AFTER_DAYS).then_some((detail, fix))
}

/// By the catalog as it was last read.
pub fn warn_if_overdue(archive: &Archive) {
    if let Some((detail, fix)) = archive.known_summary().ok().and_then(|catalog| overdue(&catalog)) {
        complain!("warning: {detail}; {fix}");
    }
}
