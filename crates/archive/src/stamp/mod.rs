//! RFC 3161 stamps: an authority's signed word that a checkpoint of the catalog existed at a time.

mod algorithms;
mod signer;
mod token;

use std::{fs, path::PathBuf, time::Duration};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    Digest, Invalid, LogName, Time,
    catalog::Catalog,
    checkpoint::Checkpoint,
    entry::{Body, Sealed},
    layout,
    merkle::Head,
    run::ObjectRef,
    verdict::{Doubt, require},
};

use crate::{Archive, CatalogView, Error, Result, Vault, http, random, store::Object};

/// Someone may be waiting for the checkpoint.
const TIMEOUT: Duration = Duration::from_secs(10);
/// A token with its certificates has a few thousand.
const MAX_TOKEN_BYTES: usize = 64 << 10;

/// The `[stamps]` table of `tickmark.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Authority {
    /// Without it, stamps are only checked.
    pub url: Option<String>,
    /// A PEM file of the authority's certificate or its root, and those of earlier authorities.
    pub certificate: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The SHA-256 of its whole text is what was stamped.
    pub checkpoint: Checkpoint,
    pub nonce: u64,
    /// The authority's whole answer, in DER.
    pub token: ObjectRef,
}

impl Body for Stamp {
    const KIND: &'static str = "stamp";
}

/// What a stamp says, once it is checked.
#[derive(Debug, Clone, Serialize)]
pub struct Stamped {
    pub time: Time,
    /// The subject of the certificate that signed.
    pub authority: String,
}

impl Authority {
    /// Read when needed, so that a lost file stops no sealing.
    fn trusted(&self) -> Result<Vec<CertificateDer<'static>>, Doubt> {
        let unusable = |why: String| {
            let file = self.certificate.file_name().unwrap_or_default().display();
            Doubt::Unchecked(format!("the authority's certificate {file} {why}; mend `certificate` under [stamps]"))
        };
        let pem = fs::read(&self.certificate).map_err(|cause| unusable(format!("cannot be read ({cause})")))?;
        let certificates = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
        certificates.filter(|it| !it.is_empty()).ok_or_else(|| unusable("is not a certificate in PEM".into()))
    }

    fn check(&self, checkpoint: &Checkpoint, nonce: u64, token: &[u8]) -> Result<Stamped, Doubt> {
        token::check(token, Digest::of(checkpoint.to_string()), nonce, &self.trusted()?)
    }

    /// A token that has passed every check.
    fn ask(&self, url: &str, checkpoint: &Checkpoint, nonce: u64) -> Result<Vec<u8>, String> {
        self.trusted().map_err(|doubt| doubt.to_string())?;
        let query = token::request(Digest::of(checkpoint.to_string()), nonce).map_err(|cause| cause.to_string())?;
        let sent = http::agent(TIMEOUT).post(url).content_type("application/timestamp-query").send(&query[..]);
        match http::answer(sent).map_err(|cause| format!("the authority gave no answer ({cause})"))? {
            (200, token) if token.len() <= MAX_TOKEN_BYTES => match self.check(checkpoint, nonce, &token) {
                Ok(_) => Ok(token),
                Err(doubt) => Err(format!("the authority's answer was refused: {doubt}")),
            },
            (status, body) => Err(format!("the authority answered with status {status} and {} bytes", body.len())),
        }
    }
}

impl CatalogView {
    /// Oldest first, and not yet checked.
    pub fn stamps(&self) -> Result<Vec<Sealed<Stamp>>> {
        self.bodies(u64::MAX)
    }

    /// The stamp of this catalog's checkpoint at `head`.
    pub fn stamp_of(&self, head: Head) -> Result<Option<Stamp>> {
        Ok(self.stamps()?.into_iter().map(|it| it.body).find(|it| it.checkpoint.head == head))
    }
}

impl Archive {
    pub fn check_stamp(&self, catalog: &CatalogView, stamp: &Stamp) -> Result<Stamped, Doubt> {
        let is_ours = catalog.extends(stamp.checkpoint.head);
        require(is_ours, || "the catalog does not extend the checkpoint that was stamped".into())?;
        let token = self.get_sealed(&stamp.token).map_err(|error| match error {
            Error::Damaged(why) => Doubt::Failed(why),
            error => Doubt::Unchecked(error.to_string()),
        })?;
        self.check_token(catalog, stamp, &token)
    }

    pub(crate) fn check_token(&self, catalog: &Catalog, stamp: &Stamp, token: &[u8]) -> Result<Stamped, Doubt> {
        catalog.signer_of(&LogName::Catalog, &stamp.checkpoint)?;
        let unknown = "no authority is trusted; name its certificate under [stamps] in tickmark.toml";
        let authority = self.authority.as_ref().ok_or_else(|| Doubt::Unchecked(unknown.into()))?;
        authority.check(&stamp.checkpoint, stamp.nonce, token)
    }
}

impl Vault {
    /// Has the authority, if one is named, stamp the checkpoint, and seals the stamp in the catalog.
    pub(crate) fn stamp(&self, checkpoint: &Checkpoint) -> Result<()> {
        let Some((authority, url)) = self.authority.as_ref().and_then(|it| Some((it, it.url.as_ref()?))) else {
            return Ok(());
        };
        // 48 bits, which every reader of JSON keeps whole.
        let nonce = random()?.0[..6].iter().fold(0, |nonce, byte| nonce << 8 | u64::from(*byte));
        let bytes = authority.ask(url, checkpoint, nonce).map_err(Invalid)?;
        let sha256 = Digest::of(&bytes);
        let key = format!("{}{}/stamps/{sha256}.tsr", layout::LOGS, LogName::Catalog);
        let created =
            self.store.create(&[Object { key: &key, bytes: &bytes }], self.retain_until(&*self.catalog()?))?;
        let created = created.into_iter().find(|created| created.other_bytes.is_none());
        let version = created.ok_or_else(|| Error::Damaged(format!("{key} holds something else")))?.version;
        let stamp = Stamp { checkpoint: checkpoint.clone(), nonce, token: ObjectRef { key, sha256, version } };
        self.append_one(&LogName::Catalog, &stamp).map(drop)
    }
}
