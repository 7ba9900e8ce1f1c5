//! A provider's ID token as a sign-off keeps it: a JWS in compact form (RFC 7515), and the key that signed it.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use itertools::Itertools;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, RSA_PKCS1_2048_8192_SHA256, RSA_PSS_2048_8192_SHA256, RsaPublicKeyComponents,
    UnparsedPublicKey,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Invalid, Time, canonical,
    verdict::{Doubt, require},
};

/// The members of a public JWK that its thumbprint covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kty")]
pub enum ProviderKey {
    #[serde(rename = "RSA")]
    Rsa { n: String, e: String },
    #[serde(rename = "EC")]
    Ec { crv: String, x: String, y: String },
}

/// What a token says, once its signature is checked.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Claims {
    pub issuer: String,
    pub subject: String,
    /// In lower case.
    pub email: String,
    /// Whether the token itself vouches for the address. What else the provider told the emitter is not sealed.
    pub is_confirmed: bool,
    pub nonce: String,
    pub issued_at: Time,
    /// When the person last proved who they are.
    pub auth_time: Option<Time>,
}

/// The claims in which providers say whether they vouch for the address: OpenID's, Entra ID's, and other spellings.
const VOUCHING_CLAIMS: [&str; 4] = ["email_verified", "xms_edov", "verified_email", "emailVerified"];

/// Whether the provider vouches for the token's address; `None` if it does not say. Anything but a yes is a no.
pub fn vouches_for_address(claims: &Value) -> Option<bool> {
    let is_yes = |flag: &Value| match flag {
        Value::String(text) => text.eq_ignore_ascii_case("true") || text == "1",
        flag => *flag == true || flag.as_f64() == Some(1.0),
    };
    VOUCHING_CLAIMS.iter().map(|name| &claims[name]).filter(|flag| !flag.is_null()).map(is_yes).min()
}

/// Google calls a private account's address verified too, long after its holder has lost that mailbox.
pub const GOOGLE: &str = "https://accounts.google.com";

/// The only addresses that Google answers for with no Workspace, which its tokens name in `hd`.
pub fn is_gmail(email: &str) -> bool {
    email.ends_with("@gmail.com") || email.ends_with("@googlemail.com")
}

fn json(part: &str) -> Option<Value> {
    serde_json::from_slice(&BASE64.decode(part).ok()?).ok()
}

impl ProviderKey {
    /// RFC 7638, with SHA-256.
    pub fn thumbprint(&self) -> String {
        BASE64.encode(canonical::digest(self).0)
    }

    /// The keys of a JWKS or of one JWK. Those of other types are left out.
    pub fn all_in(set: &Value) -> Vec<Self> {
        let keys = set["keys"].as_array().map_or(std::slice::from_ref(set), Vec::as_slice);
        keys.iter().filter_map(|key| Self::deserialize(key).ok()).collect()
    }

    /// Reads one thumbprint, a JWK or a JWKS into thumbprints.
    pub fn thumbprints_in(text: &str) -> Result<Vec<String>, Invalid> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if BASE64.decode(text).is_ok_and(|bytes| bytes.len() == 32) {
            return Ok(vec![text.into()]);
        }
        let keys = serde_json::from_str(text).map(|set| Self::all_in(&set)).unwrap_or_default();
        if keys.is_empty() {
            return Err(Invalid(
                "this is no provider's key; give its RFC 7638 thumbprint (43 characters), or the provider's JWKS"
                    .into(),
            ));
        }
        Ok(keys.iter().map(Self::thumbprint).collect())
    }

    pub fn signed(&self, token: &str) -> bool {
        let check = || {
            let [header, _, signature] = token.split('.').collect_array()?;
            let (message, bytes) = (token.rsplit_once('.')?.0.as_bytes(), |text: &str| BASE64.decode(text).ok());
            let (header, signature) = (json(header)?, bytes(signature)?);
            match (self, header["alg"].as_str().filter(|_| header.get("crit").is_none())?) {
                (Self::Rsa { n, e }, name @ ("RS256" | "PS256")) => {
                    let padding = if name == "RS256" { &RSA_PKCS1_2048_8192_SHA256 } else { &RSA_PSS_2048_8192_SHA256 };
                    // Some providers write the modulus with a sign byte.
                    let n: Vec<_> = bytes(n)?.into_iter().skip_while(|byte| *byte == 0).collect();
                    RsaPublicKeyComponents { n, e: bytes(e)? }.verify(padding, message, &signature).ok()
                }
                (Self::Ec { crv, x, y }, "ES256") if crv == "P-256" => {
                    let point = [vec![4], bytes(x)?, bytes(y)?].concat();
                    UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point).verify(message, &signature).ok()
                }
                _ => None,
            }
        };
        check().is_some()
    }

    /// The claims of a token that this key signed. Whose key it is, is the caller's to check.
    pub fn open(&self, token: &str) -> Result<Claims, Doubt> {
        require(self.signed(token), || "the ID token is not signed by the key that is sealed with it".into())?;
        let claims = token.split('.').nth(1).and_then(json).unwrap_or_default();
        let lacks = |name: &str| Doubt::Failed(format!("the ID token has no {name}"));
        let text = |name: &str| claims[name].as_str().map(str::to_owned).ok_or_else(|| lacks(name));
        let time = |name: &str| claims[name].as_f64().map(|seconds| Time::from_second(seconds as i64));
        let vouches = vouches_for_address(&claims);
        require(vouches != Some(false), || "the provider has not confirmed the e-mail address".into())?;
        let (issuer, email) = (text("iss")?, text("email")?.to_ascii_lowercase());
        let is_private = issuer == GOOGLE && !claims["hd"].is_string() && !is_gmail(&email);
        Ok(Claims {
            issuer,
            subject: text("sub")?,
            email,
            is_confirmed: vouches.is_some() && !is_private,
            nonce: text("nonce")?,
            issued_at: time("iat").ok_or_else(|| lacks("iat"))?,
            auth_time: time("auth_time"),
        })
    }
}
