//! Who signed a stamp, and whether they were a trusted authority when they did.

use std::time::Duration;

use cms::{
    cert::{
        CertificateChoices,
        x509::{
            Certificate,
            der::{Decode, Encode, asn1::ObjectIdentifier},
            ext::pkix::{ExtendedKeyUsage, SubjectKeyIdentifier},
        },
    },
    signed_data::{SignedData, SignerIdentifier, SignerInfo},
};
use rustls::pki_types::{CertificateDer, UnixTime};
use tickmark_evidence::{
    Time,
    verdict::{Doubt, require},
};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, KeyUsage, anchor_from_trusted_cert};

use super::token::malformed;

static TIME_STAMPING: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.8");

/// Gives the signer's name. Certificates are judged at `time`, so a stamp outlives them; revocation is not looked up.
pub(super) fn check(
    signed: &SignedData,
    signer: &SignerInfo,
    message: &[u8],
    time: Time,
    trusted: &[CertificateDer],
) -> Result<String, Doubt> {
    let enclosed = signed.certificates.iter().flat_map(|set| set.0.iter()).filter_map(|choice| match choice {
        CertificateChoices::Certificate(certificate) => certificate.to_der().ok().map(CertificateDer::from),
        CertificateChoices::Other(_) => None,
    });
    let known: Vec<_> = enclosed.chain(trusted.iter().cloned()).collect();
    let mut parsed = known.iter().filter_map(|der| Some((der, Certificate::from_der(der).ok()?)));
    let (der, certificate) = (parsed.find(|(_, certificate)| is_named(certificate, &signer.sid)))
        .ok_or_else(|| Doubt::Failed("it lacks its signer's certificate".into()))?;
    let (leaf, fields) = (EndEntityCert::try_from(der).map_err(malformed)?, &certificate.tbs_certificate);
    let name = fields.subject.to_string();

    // The key decides which of these can apply, and each of them is strong enough.
    let verifies =
        ALL_VERIFICATION_ALGS.iter().any(|it| leaf.verify_signature(*it, message, signer.signature.as_bytes()).is_ok());
    require(verifies, || {
        "its signature is wrong, or is neither RSA nor ECDSA P-256 or P-384 with SHA-256 or -384".into()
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
        leaf.verify_for_usage(ALL_VERIFICATION_ALGS, &anchors, &known, at, usage, None, None).map_err(|cause| {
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
