//! The embedded keyring: one file of 32 secret bytes, in hex, for each key.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
};

use hmac::{Hmac, KeyInit, Mac};
use p256::ecdsa::{self, signature::Signer};
use ring::signature::{Ed25519KeyPair, KeyPair};
use sha2::Sha256;
use tickmark_evidence::{Digest, catalog::SigningKey};

use super::{Keyring, MacChecker, SubmissionKey};
use crate::{Error, Result, random};

pub struct KeyFiles {
    folder: PathBuf,
    secrets: RwLock<BTreeMap<String, Arc<Secret>>>,
}

struct Secret {
    bytes: Digest,
    /// Keying costs as much as a MAC does.
    keyed: Hmac<Sha256>,
}

impl Secret {
    fn new(bytes: Digest) -> Result<Arc<Self>> {
        let keyed = Hmac::new_from_slice(&bytes.0).map_err(|cause| Error::Key(cause.to_string()))?;
        Ok(Arc::new(Self { bytes, keyed }))
    }
}

impl KeyFiles {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), secrets: RwLock::default() }
    }

    /// Stands in for a MAC key with a secret derived from it: every process gets the same, for one request to KMS.
    pub fn derived(keys: &dyn Keyring, key_id: &str) -> Result<Self> {
        let secret = keys.mac(key_id, Digest::of("tickmark derived key 1\n"))?;
        Ok(Self { folder: PathBuf::new(), secrets: RwLock::new([(key_id.into(), Secret::new(secret)?)].into()) })
    }

    fn path(&self, key_id: &str) -> Result<PathBuf> {
        if !key_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(Error::Key(format!("{key_id:?} is not the id of a key file")));
        }
        Ok(self.folder.join(format!("{key_id}.key")))
    }

    fn secret(&self, key_id: &str) -> Result<Arc<Secret>> {
        if let Some(secret) = self.secrets.read().unwrap_or_else(PoisonError::into_inner).get(key_id) {
            return Ok(secret.clone());
        }
        let text = fs::read_to_string(self.path(key_id)?);
        let is_denied = text.as_ref().is_err_and(|cause| cause.kind() == std::io::ErrorKind::PermissionDenied);
        let next = if is_denied { "run as its owner, or give it to this user" } else { "restore it from your backup" };
        let text = text.map_err(|cause| cause.to_string());
        let secret = text.and_then(|text| text.trim().parse().map_err(|_| "it is not 64 hex digits".into()));
        let secret = secret
            .map_err(|cause| Error::Key(format!("the key file {key_id}.key cannot be read ({cause}); {next}")))?;
        let secret = Secret::new(secret)?;
        self.secrets.write().unwrap_or_else(PoisonError::into_inner).insert(key_id.into(), secret.clone());
        Ok(secret)
    }

    fn hmac(&self, key_id: &str, message: Digest) -> Result<Hmac<Sha256>> {
        Ok(self.secret(key_id)?.keyed.clone().chain_update(message.0))
    }

    fn ed25519_key(&self, key_id: &str) -> Result<Ed25519KeyPair> {
        Ed25519KeyPair::from_seed_unchecked(&self.secret(key_id)?.bytes.0)
            .map_err(|_| Error::Key(format!("the key file {key_id}.key holds no Ed25519 key")))
    }

    fn signing_key(&self, key_id: &str) -> Result<ecdsa::SigningKey> {
        ecdsa::SigningKey::from_slice(&self.secret(key_id)?.bytes.0)
            .map_err(|_| Error::Key(format!("the key file {key_id}.key holds no P-256 key")))
    }
}

impl MacChecker for KeyFiles {
    fn verify_mac(&self, key_id: &str, message: Digest, mac: Digest) -> Result<bool> {
        Ok(self.hmac(key_id, message)?.verify_slice(&mac.0).is_ok())
    }
}

impl Keyring for KeyFiles {
    fn mac(&self, key_id: &str, message: Digest) -> Result<Digest> {
        Ok(Digest(self.hmac(key_id, message)?.finalize().into_bytes().into()))
    }

    fn sign(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>> {
        let signature: ecdsa::Signature = self.signing_key(key_id)?.sign(message);
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn sign_ed25519(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>> {
        Ok(self.ed25519_key(key_id)?.sign(message).as_ref().to_vec())
    }

    fn create_submission_key(&self) -> Result<SubmissionKey> {
        let key_id = self.create_mac_key("submission")?;
        let public = self.ed25519_key(&key_id)?.public_key().as_ref().try_into();
        Ok(SubmissionKey { public: public.map_err(|_| Error::Key(format!("{key_id} has no public key")))?, key_id })
    }

    fn create_mac_key(&self, label: &str) -> Result<String> {
        let key_id = format!("{label}-{}", random()?.short());
        let (path, secret) = (self.path(&key_id)?, random()?);
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            // A temporary file is born with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            writeln!(file, "{secret}")?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path)?;
            File::open(&self.folder)?.sync_all()
        };
        write().map_err(|cause| Error::Key(format!("cannot write {}: {cause}", path.display())))?;
        Ok(key_id)
    }

    fn create_signing_key(&self, label: &str) -> Result<SigningKey> {
        // Any 32 random bytes serve as either kind of key.
        let key_id = self.create_mac_key(label)?;
        Ok(SigningKey { public_key: (*self.signing_key(&key_id)?.verifying_key()).try_into()?, key_id })
    }
}
