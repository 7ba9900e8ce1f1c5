//! `keys`.

use anyhow::{Result, ensure};
use clap::{Subcommand, ValueEnum};
use serde_json::json;
use tickmark_archive::{Purpose, keys::is_in_kms};

use super::keys::{KeyFlags, flag, overdue, warn_if_overdue};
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
        #[arg(long)]
        purpose: Vec<KeyPurpose>,
        #[command(flatten)]
        named: KeyFlags,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum KeyPurpose {
    Records,
    Logs,
    Trail,
}

impl Keys {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let vault = home.emitter().vault;
        let catalog = vault.catalog()?;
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
                let rows: Vec<_> = (catalog.key_history().iter())
                    .map(|it| {
                        [&it.sealed_at.to_string(), &it.body.records, &it.body.logs.key_id, &it.body.trail.key_id]
                            .map(String::clone)
                    })
                    .collect();
                let keys = rows.iter().map(|[since, records, logs, trail]| json!({ "since": since, "records": records, "logs": logs, "trail": trail }));
                let (keys, overdue) = (keys.collect::<Vec<_>>(), overdue(&catalog).is_some());
                warn_if_overdue(&vault);
                global.report(&json!({ "keys": keys, "fingerprint": fingerprint, "overdue": overdue }), || {
                    terminal::table(["SINCE", "RECORDS", "LOGS", "TRAIL"], rows);
                })
            }
            Self::Rotate { purpose, named } => {
                let all = [
                    (KeyPurpose::Records, Purpose::Records),
                    (KeyPurpose::Logs, Purpose::Logs),
                    (KeyPurpose::Trail, Purpose::Trail),
                ];
                let is_all = purpose.is_empty() && !Purpose::ALL.into_iter().any(|it| named.has(it));
                let chosen = all.into_iter().filter(|(it, _)| is_all || purpose.contains(it)).map(|(_, it)| it);
                let files: Vec<_> = chosen.filter(|it| !named.has(*it)).collect();
                for purpose in &files {
                    ensure!(
                        !is_in_kms(purpose.key_id(catalog.keys())),
                        "the {} key is in KMS; make a new key there, and name it with {}",
                        purpose.name(),
                        flag(*purpose)
                    );
                }
                let keys = vault.rotate_to(named.resolve(Some(&home.config.session_key))?, &files)?;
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
