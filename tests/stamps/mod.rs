//! RFC 3161 stamps on the catalog's checkpoints.

pub mod authority;

use std::fs;

use authority::{Authority, EC, LEAF, Openssl, STAMPING, stamping};
use serde_json::Value;
use tickmark_archive::{Clock, stamp::Stamp};
use tickmark_evidence::{Digest, LogName, run::ObjectRef};

use crate::{
    keys::home_aged,
    routes::caller::Server,
    support::{Home, TIME, each, plain, text},
};

#[test]
fn a_stamp_is_checked_here_and_by_openssl() {
    let openssl = Openssl::new();
    openssl.certify("root", "rsa:2048", None, "");
    openssl.certify("issuer", EC, Some("root"), "");
    openssl.certify("alone", EC, None, STAMPING);
    openssl.certify("rsa", "rsa:2048", Some("issuer"), &format!("{STAMPING} {LEAF}"));
    openssl.certify("p384", "ec -pkeyopt ec_paramgen_curve:P-384", Some("root"), &format!("{STAMPING} {LEAF}"));
    let (home, trusted) = (Home::new(), [openssl.read("root.crt"), openssl.read("alone.crt")].concat());
    let authority = Authority::of(&home, &trusted);
    openssl.write("trusted", &trusted);
    for (signer, more) in
        [("alone", ""), ("rsa", "-chain issuer.crt"), ("rsa", "-chain issuer.crt -sha512"), ("p384", "-sha384")]
    {
        authority.answer(&openssl, move |it, query| it.stamp(query, signer, more));
        let ran = home.ok(&["checkpoint", "--stamp", "kept.tsr"]).says(&format!("by CN={signer}."));
        openssl.write("kept", ran.stdout.as_bytes());
        openssl.write("kept.tsr", &fs::read(home.path("kept.tsr")).unwrap());
        openssl.run("ts -verify -data kept -in kept.tsr -CAfile trusted").says("Verification: OK");
    }
    let report = home.json(&["verify"]);
    assert!(report["stamps"] == 4 && report["leftovers"] == 0 && each(&report["notes"], "").is_empty(), "{report}");
}

#[test]
fn ecdsa_over_sha_512_is_checked_in_stamps_and_certificates() {
    let (home, openssl, p384) = (Home::new(), Openssl::new(), "ec -pkeyopt ec_paramgen_curve:P-384");
    let stamping = format!("{STAMPING} {LEAF} -sha512");
    openssl.certify("root", p384, None, "-sha512");
    let authority = Authority::of(&home, &openssl.read("root.crt"));
    for (signer, key) in [("p384", p384), ("p256", EC)] {
        openssl.certify(signer, key, Some("root"), &stamping);
        authority.answer(&openssl, move |it, query| it.stamp(query, signer, "-sha512"));
        home.ok(&["checkpoint"]).says(&format!("by CN={signer}."));
        authority.answer(&openssl, move |it, query| {
            let good = it.stamp(query, signer, "-sha512");
            flipped(&good, good.len() - 1)
        });
        home.ok(&["checkpoint"]).says("its signature is wrong");
    }
    openssl.certify("root", p384, None, "-sha512");
    openssl.certify("stranger", p384, Some("root"), &stamping);
    authority.answer(&openssl, |it, query| it.stamp(query, "stranger", "-sha512"));
    home.ok(&["checkpoint"]).says("no trusted certificate vouches");
    assert_eq!(home.json(&["verify"])["stamps"], 2);
}

/// Adds to the contents of the DER value that `path` leads to. Each value on the way has a length of two bytes.
fn grown(der: &[u8], path: &[usize], more: &[u8]) -> Vec<u8> {
    let size = |it: &[u8]| match it[1] {
        0x82 => 4 + usize::from(u16::from_be_bytes([it[2], it[3]])),
        0x81 => 3 + usize::from(it[2]),
        short => 2 + usize::from(short),
    };
    let contents = match path {
        [] => [&der[4..], more].concat(),
        [member, deeper @ ..] => {
            let start = (0..*member).fold(4, |at, _| at + size(&der[at..]));
            let end = start + size(&der[start..]);
            [&der[4..start], &grown(&der[start..end], deeper, more), &der[end..]].concat()
        }
    };
    [&der[..2], &u16::try_from(contents.len()).unwrap().to_be_bytes(), &contents].concat()
}

#[test]
fn an_enclosed_attribute_certificate_is_passed_over() {
    let (home, openssl) = (Home::new(), Openssl::new());
    openssl.certify("root", EC, None, "");
    openssl.certify("issuer", EC, Some("root"), "");
    openssl.certify("tsa", "rsa:2048", Some("issuer"), &format!("{STAMPING} {LEAF}"));
    openssl.run("x509 -in issuer.crt -outform DER -out issuer.der");
    let authority = Authority::of(&home, &openssl.read("root.crt"));
    // Microsoft's has the tag [1]. Whatever stands under such a tag vouches for nobody.
    for (tag, chain, words) in [
        (0xa1, "-chain issuer.crt", "by CN=tsa."),
        (0xa2, "-chain issuer.crt", "by CN=tsa."),
        (0xa1, "", "no trusted certificate vouches"),
    ] {
        let other = [&[tag], &openssl.read("issuer.der")[1..]].concat();
        authority.answer(&openssl, move |it, query| grown(&it.stamp(query, "tsa", chain), &[1, 1, 0, 3], &other));
        home.ok(&["checkpoint"]).says(words);
    }
    assert_eq!(home.json(&["verify"])["stamps"], 2);
}

/// Where the query's nonce starts: after the version, the imprint, and its own tag and length.
const NONCE: usize = 58;

fn flipped(bytes: &[u8], at: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[at] ^= 1;
    bytes
}

/// Moves the stamp's time a thousand years.
fn redate(bytes: &mut [u8]) {
    let at = bytes.windows(4).position(|it| it[0] == 0x18 && (15..20).contains(&it[1]) && &it[2..] == b"20").unwrap();
    bytes[at + 2] = b'3';
}

#[test]
fn a_forged_stamp_is_not_sealed_and_fails_if_it_was() {
    let (home, openssl) = (Home::new(), Openssl::new());
    openssl.certify("root", EC, None, "");
    openssl.certify("tsa", EC, Some("root"), &format!("{STAMPING} {LEAF}"));
    openssl.certify("web", EC, Some("root"), &format!("-addext extendedKeyUsage=critical,serverAuth {LEAF}"));
    openssl.certify("any", EC, Some("root"), LEAF);
    openssl.certify("child", EC, Some("any"), &format!("{STAMPING} {LEAF}"));
    openssl.certify("stranger", EC, None, &format!("{STAMPING} {LEAF}"));
    let authority = Authority::of(&home, &openssl.read("root.crt"));
    type Forge = fn(&Openssl, &[u8], Vec<u8>) -> Vec<u8>;
    let forgeries: [(Forge, &str); 11] = [
        (|it, query, _| it.stamp(&flipped(query, 30), "tsa", ""), "something other than this checkpoint"),
        (|it, query, _| it.stamp(&flipped(query, query.len() - 4), "tsa", ""), "nonce"),
        (|_, _, good| flipped(&good, good.len() - 1), "its signature is wrong"),
        (
            |_, _, mut good| {
                redate(&mut good);
                good
            },
            "not what the authority signed",
        ),
        (|it, query, _| it.stamp(query, "stranger", ""), "no trusted certificate vouches"),
        (|it, query, _| it.stamp(query, "child", "-chain any.crt"), "no trusted certificate vouches"),
        (|it, _, _| it.sign_again("web", |_| ()), "not one for time stamping"),
        (|it, _, _| it.sign_again("any", |_| ()), "not one for time stamping"),
        (|it, _, _| it.sign_again("tsa", |info| redate(info)), "was not valid at 30"),
        (|_, _, good| good[..good.len() / 2].into(), "not a well-formed"),
        (|_, _, _| vec![0x30, 5, 0x30, 3, 2, 1, 2], "declined"),
    ];
    for (forge, why) in forgeries {
        authority.answer(&openssl, move |it, query| forge(it, query, it.stamp(query, "tsa", "")));
        let report = home.ok(&["checkpoint", "--json"]).says("is not stamped").says(why).json();
        assert_eq!(report["stamp"], Value::Null);

        // Whoever holds the keys can seal it all the same.
        let (copy, (query, token)) = (home.copy(), authority.last.lock().unwrap().clone());
        let nonce = query[NONCE..query.len() - 3].iter().fold(0, |nonce, byte| nonce << 8 | u64::from(*byte));
        let key = "_logs/catalog/stamps/forged.tsr";
        copy.write(&format!("archive/{key}"), &token);
        let token = ObjectRef { key: key.into(), sha256: Digest::of(&token), version: None };
        let stamp = Stamp { checkpoint: text(&report["checkpoint"]).parse().unwrap(), nonce, token };
        copy.emitter(None, Clock::default()).vault.append_one(&LogName::Catalog, &stamp).unwrap();
        copy.run(&["verify"]).exits(1).says("stamp_invalid").says(why);
    }
    assert_eq!(home.json(&["verify"])["stamps"], 0);
    authority.answer(&openssl, |it, query| (it.stamp(query, "tsa", ""), it.sign_again("tsa", |_| ())).1);
    home.ok(&["checkpoint"]).says("Stamped at");
}

#[test]
fn the_daily_heads_are_stamped_and_an_outage_fails_no_sealing() {
    let home = home_aged(2);
    let _working = stamping(&home);
    home.emit(&plain("CTL-1", TIME, &["pass"]), &[]);
    home.ok(&["verify"]).says("1 time stamp");
    home.ok(&["doctor"]).says("by CN=tsa");

    let home = home_aged(2);
    let _down = Authority::of(&home, &_working.0.read("tsa.crt"));
    home.ok(&["emit", &home.write("run.json", plain("CTL-1", TIME, &["pass"]).to_string())]).says("status 503");
    assert!(
        home.run(&["checkpoint", "--stamp", "kept.tsr"])
            .exits(2)
            .says("no stamp to save")
            .stdout
            .contains("/catalog\n")
    );
    home.ok(&["doctor"]).says("the newest heads have no stamp");
    fs::remove_file(home.path("authority.pem")).unwrap();
    home.ok(&["checkpoint"]).says("authority.pem cannot be read");
    assert_eq!(home.json(&["verify"])["records"], 1);
}

#[test]
fn the_portal_shows_a_stamp_only_as_far_as_it_was_checked() {
    let home = Home::new();
    let (openssl, _authority) = stamping(&home);
    let server = Server::start(&home, &[]);
    let (committee, auditor) = (server.caller(&home, "committee", &[]), server.caller(&home, "auditor", &[]));
    let address = committee.post("/freeze", "").is(303).header("location").to_owned();
    let address = committee.get(&address).is(303).header("location").to_owned();
    committee.get(&address).is(200).says("says CN=tsa").says("Checked by the server");
    let page = auditor.get("/trust").is(200).says("says CN=tsa").text();
    let size = page.split("/stamp.tsr?size=").nth(1).unwrap().split('"').next().unwrap();
    for file in ["stamp.tsr", "stamp.txt"] {
        openssl.write(file, &auditor.get(&format!("/{file}?size={size}")).is(200).bytes);
    }
    openssl.run("ts -verify -in stamp.tsr -data stamp.txt -CAfile tsa.crt");

    fs::remove_file(home.path("authority.pem")).unwrap();
    committee.get(&address).is(200).says("The stamp could not be checked").hides("CN=tsa");
    home.run(&["verify"]).exits(2).says("authority.pem cannot be read");

    let token = &home.objects("_logs/catalog/stamps")[0];
    fs::write(token, "another").unwrap();
    committee.get(&address).is(200).says("The stamp failed").hides("CN=tsa");
    home.run(&["verify"]).exits(1).says("stamp_invalid");
    fs::remove_file(token).unwrap();
    home.run(&["verify"]).exits(1).says("stamp_missing");
}
