//! Who signed a stamp, and whether they were a trusted authority when they did.

use std::time::Duration;

use cms::{
    cert::x509::{
        Certificate,
        der::{Decode, asn1::ObjectIdentifier},
        ext::pkix::{ExtendedKeyUsage, SubjectKeyIdentifier},
    },
    signed_data::{SignerIdentifier, SignerInfo},
};
use rustls::pki_types::{CertificateDer, UnixTime};
use tickmark_evidence::{
    Time,
    verdict::{Doubt, require},
};
use webpki::{EndEntityCert, KeyUsage, anchor_from_trusted_cert};

use super::{algorithms, token::malformed};

static TIME_STAMPING: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.8");

/// Gives the signer's name. Certificates are judged at `time`, so a stamp outlives them; revocation is not looked up.
pub(super) fn check<'a>(
    enclosed: &[CertificateDer<'a>],
    signer: &SignerInfo,
    message: &[u8],
    time: Time,
    trusted: &[CertificateDer<'a>],
) -> Result<String, Doubt> {
    let known = [enclosed, trusted].concat();
    let mut parsed = known.iter().filter_map(|der| Some((der, Certificate::from_der(der).ok()?)));
    let (der, certificate) = (parsed.find(|(_, certificate)| is_named(certificate, &signer.sid)))
        .ok_or_else(|| Doubt::Failed("it lacks its signer's certificate".into()))?;
    let (leaf, fields) = (EndEntityCert::try_from(der).map_err(malformed)?, &certificate.tbs_certificate);
    let name = fields.subject.to_string();

    // The key decides which of these can apply, and each of them is strong enough.
    let algorithms = algorithms::all();
    let verifies = algorithms.iter().any(|it| leaf.verify_signature(*it, message, signer.signature.as_bytes()).is_ok());
    require(verifies, || {
        "its signature is wrong, or is neither RSA nor ECDSA P-256 or P-384 with SHA-256, -384 or -512".into()
    })?;

    let usage = fields.get::<ExtendedKeyUsage>().ok().flatten();
    let only_stamps = usage.is_some_and(|(critical, usage)| critical && usage.0 == [TIME_STAMPING]);
    require(only_stamps, || format!("the certificate of {name} is not one for time stamping alone"))?;
    let at = Duration::from_secs(time.second().unsigned_abs());
    let valid = fields.validity.not_before.to_unix_duration()..=fields.validity.not_after.to_unix_duration();
    require(valid.contains(&at), || format!("the certificate of {name} was not valid at {time}"))?;

    if !trusted.contains(der) {
        let anchors: Vec<_> = trusted.iter().filter_map(|it| anchor_from_trusted_cert(it).ok()).collect();
        // The signer's own usage was checked above; its issuers need state none.
        let (usage, at) = (KeyUsage::required_if_present(TIME_STAMPING.as_bytes()), UnixTime::since_unix_epoch(at));
        leaf.verify_for_usage(&algorithms, &anchors, &known, at, usage, None, None).map_err(|cause| {
            Doubt::Failed(format!("{name} signed it, and no trusted certificate vouches for them ({cause})"))
        })?;
    }
    Ok(name)
}

fn is_named(certificate: &Certificate, id: &SignerIdentifier) -> bool {
    let fields = &certificate.tbs_certificate;
    match id {
        SignerIdentifier::IssuerAndSerialNumber(it) => {
            it.issuer == fields.issuer && it.serial_number == fields.serial_number
        }
        SignerIdentifier::SubjectKeyIdentifier(it) => {
            fields.get::<SubjectKeyIdentifier>().ok().flatten().is_some_and(|(_, own)| own == *it)
        }
    }
}
