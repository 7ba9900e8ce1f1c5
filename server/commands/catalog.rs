//! `checkpoint` and `keys`.

use anyhow::Result;
use clap::{Subcommand, ValueEnum};
use serde_json::json;
use tickmark_archive::Purpose;

use crate::{Status, cli::Global, terminal};

pub fn checkpoint(global: &Global) -> Result<Status> {
    let checkpoint = global.open()?.emitter().vault.seal_heads()?;
    let head = checkpoint.head;
    let report = json!({ "checkpoint": checkpoint, "origin": checkpoint.origin, "size": head.size, "root": head.root });
    global.report(&report, || say!("{}", checkpoint.to_string().trim_end()))
}

#[derive(Subcommand)]
pub enum Keys {
    /// Print the first log key, which auditors pin, as PEM
    Export,
    /// List every key that the catalog has named
    List,
    /// Name new keys; what the old ones sealed still verifies
    Rotate {
        /// Rotate only this purpose's key [default: all]
        #[arg(long)]
        purpose: Vec<KeyPurpose>,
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
        let vault = global.open()?.emitter().vault;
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
                global.report(&json!({ "keys": keys.collect::<Vec<_>>(), "fingerprint": fingerprint }), || {
                    terminal::table(["SINCE", "RECORDS", "LOGS", "TRAIL"], rows);
                })
            }
            Self::Rotate { purpose } => {
                let all = [
                    (KeyPurpose::Records, Purpose::Records),
                    (KeyPurpose::Logs, Purpose::Logs),
                    (KeyPurpose::Trail, Purpose::Trail),
                ];
                let chosen = all.into_iter().filter(|(it, _)| purpose.is_empty() || purpose.contains(it));
                let keys = vault.rotate(&chosen.map(|(_, it)| it).collect::<Vec<_>>())?;
                let (records, logs, trail) = (&keys.records, &keys.logs.key_id, &keys.trail.key_id);
                global.report(&json!({ "records": records, "logs": logs, "trail": trail }), || {
                    say!("The current keys are {records}, {logs} and {trail}.");
                    say!("Back up keys/ again, and keep the old files. Auditors keep the fingerprint that they have.");
                })
            }
        }
    }
}
