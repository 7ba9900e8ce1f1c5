//! ZIPs as other programs write them, and as nobody should.

use super::{Bundle, company, verify};

fn replaced(bytes: &[u8], from: &[u8], to: &[u8], most: usize) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    let places = bytes.windows(from.len()).enumerate().filter(|(_, window)| *window == from).take(most);
    places.for_each(|(at, _)| changed[at..at + to.len()].copy_from_slice(to));
    assert_ne!(changed, bytes);
    changed
}

#[test]
fn a_bundle_that_was_unpacked_and_zipped_again_is_intact() {
    let home = company();
    let bundle = Bundle::drawn(&home);
    let renamed =
        |rename: fn(&str) -> String| Bundle(bundle.0.iter().map(|(name, it)| (rename(name), it.clone())).collect());
    let mut in_folder = renamed(|name| format!("Audit/Próbka 1/{name}"));
    for litter in
        ["__MACOSX/Audit/._bundle.json", "Audit/Próbka 1/evidence/.DS_Store", "Audit/Próbka 1/evidence/3/Thumbs.db"]
    {
        in_folder.put(litter, "x");
    }
    in_folder.put("Audit/memo.txt", "mine");
    verify(&home, &in_folder.zip(), &[]).exits(0).says("in this bundle: /Audit/memo.txt.");
    verify(&home, &renamed(|name| name.replace('/', "\\")).zip(), &[]).exits(0);
    verify(&home, &renamed(|name| format!("./{name}")).zip(), &[]).exits(0);
}

#[test]
fn a_zip_that_cannot_be_read_in_one_way_is_refused() {
    let home = company();
    let bundle = Bundle::drawn(&home);
    let with = |name: &str, bytes: &[u8]| {
        let mut changed = bundle.clone();
        changed.put(name, bytes);
        changed.zip()
    };
    let (whole, padding) = (bundle.zip(), vec![b' '; 123_456_789]);
    // What may be unpacked grows with the ZIP, of which the page would be most.
    let mut bomb = bundle.clone();
    bomb.0.remove("verify.html");
    bomb.put("proofs/1.json", &padding);
    let bomb = bomb.zip();
    let cases = [
        (Vec::new(), "not a ZIP file"),
        (whole[..whole.len() - 30].to_vec(), "cut short"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        ([b"another file, then", &whole[..]].concat(), "list of files is damaged"),
        (Bundle([("xl/workbook.xml".into(), Vec::new())].into()).zip(), "it is no bundle"),
        (replaced(&with("population.csw", b"x"), b"population.csw", b"population.csv", 2), "two files of one name"),
        (with("Population.csv", b"x"), "two files of one name"),
        (with("evidence\\3\\manifest.json", b"x"), "two files of one name"),
        (with("../evidence/x", b"x"), "leads out of its folder"),
        (with("old/bundle.json", b"{}"), "several bundles"),
        (replaced(&whole, b"verify.html", b"verify.htmx", 1), "list of files is damaged"),
        (replaced(&bomb, &123_456_789_u32.to_le_bytes(), &1000_u32.to_le_bytes(), 2), "cannot be unpacked"),
        (bomb, "far more than a bundle holds"),
        (with("bundle.json", br#"{"tickmark_bundle": 3}"#), "use a newer release"),
        (with("bundle.json", b"\xff"), "not a bundle's"),
    ];
    for (zip, words) in cases {
        verify(&home, &zip, &[]).exits(2).says("could not be checked").says(words);
    }
    home.run(&["bundle", "verify", "archive"]).exits(2).says("it is a folder");
}
