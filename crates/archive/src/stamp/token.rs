//! RFC 3161's request and answer. The answer is CMS signed data around a `TSTInfo`.

use cms::{
    cert::x509::{
        der::{
            self, Any, Decode, Encode, Tag, TagNumber, Tagged,
            asn1::{Int, ObjectIdentifier, OctetString},
        },
        spki::AlgorithmIdentifier,
    },
    signed_data::{EncapsulatedContentInfo, SignerInfo, SignerInfos},
};
use jiff::{civil::DateTime, tz::TimeZone};
use rustls::pki_types::CertificateDer;
use sha2::{Digest as _, Sha256, Sha384, Sha512};
use tickmark_evidence::{
    Digest, Time,
    verdict::{Doubt, require},
};
use x509_tsp::{MessageImprint, TimeStampReq, TimeStampResp, TspVersion};

use super::{Stamped, signer};

const SHA_256: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.2.1");
const SHA_384: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.2.2");
const SHA_512: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.2.3");
const SIGNED_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.2");
const TST_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");
const CONTENT_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.3");
const MESSAGE_DIGEST: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.4");

pub(super) fn malformed<E>(_: E) -> Doubt {
    Doubt::Failed("it is not a well-formed time stamp".into())
}

pub(super) fn request(imprint: Digest, nonce: u64) -> der::Result<Vec<u8>> {
    let message_imprint = MessageImprint {
        hash_algorithm: AlgorithmIdentifier { oid: SHA_256, parameters: Some(Any::null()) },
        hashed_message: OctetString::new(imprint.0)?,
    };
    let nonce = Some(Int::from_der(&nonce.to_der()?)?);
    TimeStampReq { version: TspVersion::V1, message_imprint, req_policy: None, nonce, cert_req: true, extensions: None }
        .to_der()
}

pub(super) fn check(answer: &[u8], imprint: Digest, nonce: u64, trusted: &[CertificateDer]) -> Result<Stamped, Doubt> {
    let TimeStampResp { status, time_stamp_token } = TimeStampResp::from_der(answer).map_err(malformed)?;
    // Granted, or granted with modifications.
    let token = time_stamp_token.filter(|_| status.status as u8 <= 1);
    let token = token.ok_or_else(|| Doubt::Failed("the authority declined to stamp".into()))?;
    // Read by position, as `cms::SignedData` refuses the attribute certificate that Microsoft encloses.
    let members: Vec<Any> = token.content.decode_as().map_err(malformed)?;
    let [_version, _hashes, info, optional @ .., signers] = &members[..] else { return Err(malformed(())) };
    let info: EncapsulatedContentInfo = info.decode_as().map_err(malformed)?;
    let signers: SignerInfos = signers.decode_as().map_err(malformed)?;
    let ([signer], Some(content)) = (signers.0.as_slice(), &info.econtent) else { return Err(malformed(())) };
    if (token.content_type, info.econtent_type, content.tag()) != (SIGNED_DATA, TST_INFO, Tag::OctetString) {
        return Err(malformed(()));
    }
    let time = check_info(content.value(), imprint, nonce)?;
    let (attributes, enclosed) =
        (attributes_over(signer, content.value())?, certificates(optional).map_err(malformed)?);
    Ok(Stamped { time, authority: signer::check(&enclosed, signer, &attributes, time, trusted)? })
}

/// The X.509 certificates of the member `[0]`. Those of other kinds vouch for no key.
fn certificates(optional: &[Any]) -> der::Result<Vec<CertificateDer<'static>>> {
    let set = optional.iter().find(|it| it.tag() == TagNumber::N0.context_specific(true));
    let choices: Vec<Any> = Any::new(Tag::Sequence, set.map(Any::value).unwrap_or_default())?.decode_as()?;
    choices.iter().filter(|it| it.tag() == Tag::Sequence).map(|it| it.to_der().map(CertificateDer::from)).collect()
}

/// Read by position, as `x509_tsp::TstInfo` refuses the fractions of a second that many authorities write.
fn check_info(info: &[u8], imprint: Digest, nonce: u64) -> Result<Time, Doubt> {
    let members = Vec::<Any>::from_der(info).map_err(malformed)?;
    let [_version, _policy, stamped, _serial, time, optional @ ..] = &members[..] else { return Err(malformed(())) };
    let stamped: MessageImprint = stamped.decode_as().map_err(malformed)?;
    let is_ours = stamped.hash_algorithm.oid == SHA_256 && stamped.hashed_message.as_bytes() == imprint.0;
    require(is_ours, || "it stamps something other than this checkpoint".into())?;
    let echoed = optional.iter().find(|it| it.tag() == Tag::Integer).and_then(|it| it.decode_as().ok());
    require(echoed == Some(nonce), || "its nonce is not the one that was sent".into())?;
    let seconds = time.value().get(..14).filter(|_| time.tag() == Tag::GeneralizedTime && time.value().ends_with(b"Z"));
    let time = DateTime::strptime("%Y%m%d%H%M%S", seconds.ok_or_else(|| malformed(()))?).map_err(malformed)?;
    Ok(TimeZone::UTC.to_timestamp(time).map_err(malformed)?.into())
}

/// The bytes that the signature covers, if they commit to `info`.
fn attributes_over(signer: &SignerInfo, info: &[u8]) -> Result<Vec<u8>, Doubt> {
    let attributes = signer.signed_attrs.as_ref().ok_or_else(|| malformed(()))?;
    let value = |oid| {
        let values: Vec<_> = attributes.iter().filter(|it| it.oid == oid).flat_map(|it| it.values.iter()).collect();
        (values.len() == 1).then(|| values[0].value())
    };
    let digest = match signer.digest_alg.oid {
        SHA_256 => Sha256::digest(info).to_vec(),
        SHA_384 => Sha384::digest(info).to_vec(),
        SHA_512 => Sha512::digest(info).to_vec(),
        other => return Err(Doubt::Failed(format!("it is signed over the hash {other}, not SHA-256, -384 or -512"))),
    };
    let commits = value(CONTENT_TYPE) == Some(TST_INFO.as_bytes()) && value(MESSAGE_DIGEST) == Some(&digest[..]);
    require(commits, || "its contents are not what the authority signed".into())?;
    attributes.to_der().map_err(malformed)
}
