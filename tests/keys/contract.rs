//! What every keyring promises.

use tempfile::TempDir;
use tickmark_archive::keys::{KeyFiles, Keyring};
use tickmark_evidence::{Digest, catalog::SigningKey};

use super::{kms, mac_key, signing_key};

fn keeps_the_contract(keys: &dyn Keyring, [one, other]: [String; 2], signing: [SigningKey; 2], absent: &str) {
    let (message, another) = (Digest::of("a record"), Digest::of("another"));
    let mac = keys.mac(&one, message).unwrap();
    assert_eq!(keys.mac(&one, message).unwrap(), mac, "a retry must repeat a record's bytes");
    assert!(keys.verify_mac(&one, message, mac).unwrap());
    assert!(!keys.verify_mac(&one, another, mac).unwrap());
    assert!(!keys.verify_mac(&other, message, mac).unwrap());
    assert!(!keys.verify_mac(&one, message, Digest::default()).unwrap());

    for size in [0, 100, 4096, 4097, 1 << 20] {
        let text = vec![b'x'; size];
        let signature = keys.sign(&signing[0].key_id, &text).unwrap();
        assert!(signing[0].public_key.verify(&text, &signature), "{size} bytes");
        assert!(!signing[0].public_key.verify(b"y", &signature) && !signing[1].public_key.verify(&text, &signature));
    }

    // "Could not" is never "does not match".
    for error in
        [keys.verify_mac(absent, message, mac).err(), keys.mac(absent, message).err(), keys.sign(absent, b"x").err()]
    {
        assert!(error.unwrap().to_string().contains(absent));
    }

    let derived = |key: &str| KeyFiles::derived(keys, key).unwrap().mac(key, message).unwrap();
    assert!(derived(&one) == derived(&one) && derived(&one) != derived(&other) && derived(&one) != mac);
}

#[test]
fn key_files_keep_the_contract() {
    let folder = TempDir::new().unwrap();
    let keys = KeyFiles::new(folder.path());
    let macs = [(); 2].map(|()| keys.create_mac_key("records").unwrap());
    keeps_the_contract(&keys, macs, [(); 2].map(|()| keys.create_signing_key("logs").unwrap()), "records-0");
}

#[test]
fn kms_keeps_the_contract() {
    let (keys, macs) = (kms(), [mac_key(), mac_key()]);
    let absent = format!("{}/00000000-0000-0000-0000-000000000000", macs[0].split('/').next().unwrap());
    keeps_the_contract(&keys, macs, [(); 2].map(|()| keys.signing_key(&signing_key()).unwrap()), &absent);
}
