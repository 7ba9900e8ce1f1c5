//! The signatures that an authority and its issuers may use: `ring`'s, and ECDSA over SHA-512, which it lacks.

use p384::ecdsa::signature::hazmat::PrehashVerifier;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::{Digest, Sha512};

pub(super) fn all() -> Vec<&'static dyn SignatureVerificationAlgorithm> {
    [webpki::ALL_VERIFICATION_ALGS, &[&OverSha512::P256, &OverSha512::P384]].concat()
}

#[derive(Debug)]
enum OverSha512 {
    P256,
    P384,
}

impl SignatureVerificationAlgorithm for OverSha512 {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let hash = Sha512::digest(message);
        let checked = match self {
            Self::P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(key)
                .and_then(|key| key.verify_prehash(&hash, &p256::ecdsa::Signature::from_der(signature)?)),
            Self::P384 => p384::ecdsa::VerifyingKey::from_sec1_bytes(key)
                .and_then(|key| key.verify_prehash(&hash, &p384::ecdsa::Signature::from_der(signature)?)),
        };
        checked.map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::P256 => alg_id::ECDSA_P256,
            Self::P384 => alg_id::ECDSA_P384,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_SHA512
    }
}
