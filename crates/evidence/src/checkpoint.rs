//! Checkpoints: C2SP `tlog-checkpoint` signed notes, signed with ECDSA P-256 (signature type 0x02).
//!
//! ```text
//! tickmark/acme-1f0c9a7be2d4/control/ctl-1
//! 2208
//! <root, base64>
//!
//! — tickmark/acme-1f0c9a7be2d4 <key hint (4 bytes) and DER signature, base64>
//! ```

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use p256::{
    ecdsa::VerifyingKey,
    pkcs8::{DecodePublicKey, EncodePublicKey},
};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Digest, Invalid, canonical::MAX_SAFE_INTEGER, merkle::Head, witness::VerifierKey};

/// A P-256 public key. Its text is the base64 of its DER `SubjectPublicKeyInfo`.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct PublicKey {
    key: VerifyingKey,
    der: Vec<u8>,
}

impl PublicKey {
    pub fn from_der(der: &[u8]) -> Result<Self, Invalid> {
        let key = VerifyingKey::from_public_key_der(der).map_err(|_| Self::invalid())?;
        Self::try_from(key)
    }

    pub fn from_pem(pem: &str) -> Result<Self, Invalid> {
        let (_, rest) = pem.split_once("-----BEGIN PUBLIC KEY-----").ok_or_else(Self::invalid)?;
        let (body, _) = rest.split_once("-----END PUBLIC KEY-----").ok_or_else(Self::invalid)?;
        body.split_whitespace().collect::<String>().parse()
    }

    pub fn to_pem(&self) -> String {
        let lines: String = self.der.chunks(48).map(|line| BASE64.encode(line) + "\n").collect();
        format!("-----BEGIN PUBLIC KEY-----\n{lines}-----END PUBLIC KEY-----\n")
    }

    /// What an auditor pins: the SHA-256 of the DER form.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&self.der)
    }

    #[must_use]
    pub fn verify(&self, message: &[u8], der_signature: &[u8]) -> bool {
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, self.key.to_sec1_point(false));
        key.verify(message, der_signature).is_ok()
    }

    fn invalid() -> Invalid {
        Invalid("this is not a P-256 public key; use the PEM that `tickmark keys export` prints".into())
    }
}

impl TryFrom<VerifyingKey> for PublicKey {
    type Error = Invalid;

    fn try_from(key: VerifyingKey) -> Result<Self, Invalid> {
        Ok(Self { der: key.to_public_key_der().map_err(|_| Self::invalid())?.into_vec(), key })
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64.encode(&self.der))
    }
}

impl FromStr for PublicKey {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::from_der(&BASE64.decode(text).map_err(|_| Self::invalid())?)
    }
}

/// A well-formed checkpoint. Nothing is known of who signed it until [`Checkpoint::is_signed_by`] says.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Checkpoint {
    pub origin: String,
    pub head: Head,
    signed_text: String,
    /// Each signer's name, and its key hint followed by its signature.
    signatures: Vec<(String, Vec<u8>)>,
}

impl Checkpoint {
    /// `sign` gives the DER signature of `key` over the bytes that it is handed.
    pub fn sign<E>(
        origin: &str,
        head: Head,
        signer_name: &str,
        key: &PublicKey,
        sign: impl FnOnce(&[u8]) -> Result<Vec<u8>, E>,
    ) -> Result<Self, E> {
        let signed_text = format!("{origin}\n{}\n{}\n", head.size, BASE64.encode(head.root.0));
        let signature = [&key.fingerprint().0[..4], &sign(signed_text.as_bytes())?].concat();
        Ok(Self { origin: origin.into(), head, signed_text, signatures: vec![(signer_name.into(), signature)] })
    }

    #[must_use]
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        let hint = key.fingerprint();
        let mut candidates = self.signatures.iter().filter_map(|(_, bytes)| bytes.strip_prefix(&hint.0[..4]));
        candidates.any(|signature| key.verify(self.signed_text.as_bytes(), signature))
    }

    /// Its first three lines.
    pub fn signed_text(&self) -> &str {
        &self.signed_text
    }

    /// What follows the key's id in each of that key's lines.
    pub fn lines_of(&self, key: &VerifierKey) -> impl Iterator<Item = &[u8]> {
        let named = self.signatures.iter().filter(|(name, _)| name == key.name());
        named.filter_map(|(_, bytes)| bytes.strip_prefix(&key.id()))
    }

    pub fn add_line(&mut self, key: &VerifierKey, signature: &[u8]) {
        self.signatures.push((key.name().into(), [&key.id(), signature].concat()));
    }

    /// The same head, signed by this key alone.
    pub fn signed_only_by(&self, key: &VerifierKey, signature: &[u8]) -> Self {
        let mut note = Self { signatures: Vec::new(), ..self.clone() };
        note.add_line(key, signature);
        note
    }

    /// Reads a checkpoint that went through an editor, an e-mail or a committee's minutes.
    pub fn from_pasted(text: &str) -> Result<Self, Invalid> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
        let (signatures, body): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with('—'));
        format!("{}\n\n{}\n", body.join("\n"), signatures.join("\n")).parse()
    }

    fn parse(text: &str) -> Option<Self> {
        let (body, signatures) = text.split_once("\n\n")?;
        let mut lines = body.split('\n');
        let (origin, size_text, root) = (lines.next()?, lines.next()?, lines.next()?);
        let size = size_text.parse().ok().filter(|n: &u64| n.to_string() == size_text && *n <= MAX_SAFE_INTEGER)?;
        let root = Digest(BASE64.decode(root).ok()?.try_into().ok()?);
        let signatures = signatures.strip_suffix('\n')?.split('\n').map(|line| {
            let (name, signature) = line.strip_prefix("— ")?.split_once(' ')?;
            Some((name.to_owned(), BASE64.decode(signature).ok()?))
        });
        Some(Self {
            origin: origin.into(),
            head: Head { size, root },
            signed_text: format!("{body}\n"),
            signatures: signatures.collect::<Option<_>>()?,
        })
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.signed_text)?;
        self.signatures.iter().try_for_each(|(name, bytes)| writeln!(f, "— {name} {}", BASE64.encode(bytes)))
    }
}

impl FromStr for Checkpoint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text).ok_or_else(|| {
            Invalid(
                "this is not a checkpoint; it needs all that `tickmark checkpoint` prints: \
                 the origin, the size, the root, and the signature line that starts with a long dash"
                    .into(),
            )
        })
    }
}
