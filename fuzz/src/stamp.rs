//! RFC 3161 tokens. Their reader's source is included, as its crate would bring the whole AWS SDK.

#[path = "../../crates/archive/src/stamp/algorithms.rs"]
mod algorithms;
#[path = "../../crates/archive/src/stamp/signer.rs"]
mod signer;
#[allow(dead_code)]
#[path = "../../crates/archive/src/stamp/token.rs"]
mod token;

use tickmark_evidence::{Digest, Time};

/// It signed the seed, a stamp of 32 zero bytes with the nonce 1.
const AUTHORITY: &[u8] = include_bytes!("../seeds/authority.der");
const STAMPED_AT: i64 = 1_798_513_526;

struct Stamped {
    time: Time,
    authority: String,
}

pub fn token(bytes: &[u8]) {
    if let Ok(stamped) = token::check(bytes, Digest::default(), 1, &[AUTHORITY.into()]) {
        assert_eq!((stamped.authority.as_str(), stamped.time.second()), ("CN=fuzz", STAMPED_AT));
    }
}
