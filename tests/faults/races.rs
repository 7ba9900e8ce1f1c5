//! Writers in each other's way, and a delete marker that makes a taken place look free.

use serde_json::json;

use super::{Dice, Oracle, run, side_by_side};
use crate::{
    s3::{self, proxy::Action},
    services::minio,
    support::{Home, each},
};

/// Each sends a run of its own and all the shared ones, in an order of its own. `beside` runs meanwhile.
fn eight_emitters(home: &Home, oracle: &Oracle, shared: usize, beside: &[&[&str]]) {
    let mut dice = Dice::new("race");
    let orders = (0..8).map(|writer| {
        let mut order: Vec<_> = (0..shared).chain([shared + writer]).collect();
        order.sort_by_cached_key(|_| dice.below(1000));
        let write = |n: usize| home.write(&format!("{writer}/{n}.json"), run("CTL-1", n).to_string());
        Some(order.into_iter().map(write).collect::<Vec<_>>())
    });
    side_by_side(orders.chain([None]).collect::<Vec<_>>(), |files| match files {
        Some(files) => files.iter().for_each(|file| oracle.hears(&home.json(&["emit", file]))),
        None => beside.iter().for_each(|command| drop(home.ok(command))),
    });
    oracle.recovered(home, shared + 8);
}

#[test]
fn eight_emitters_race_on_a_folder_through_heads_and_a_rotation() {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    eight_emitters(&home, &Oracle::of(&home), 4, &[&["checkpoint"], &["keys", "rotate"], &["checkpoint"]]);
}

#[test]
fn eight_emitters_race_on_minio() {
    let (home, bucket) = s3::home();
    eight_emitters(&home, &Oracle::new(s3::store(minio(), &bucket)), 2, &[&["checkpoint"]]);
}

#[test]
fn a_delete_marker_on_the_last_entry_frees_no_place() {
    let (home, bucket, proxy) = s3::home_behind(minio());
    let oracle = Oracle::new(s3::store(minio(), &bucket));
    let hide_last = |part: &str| {
        let keys = s3::keys(minio(), &bucket).into_iter().filter(|key| key.contains(&format!("ctl-1/{part}/")));
        let key = if part == "entries" { keys.max() } else { keys.min() };
        s3::call(s3::client(minio()).delete_object().bucket(&bucket).key(key.unwrap()).send()).unwrap();
    };
    let is_new = |n| oracle.send(&home, "CTL-1", n).exits(0).json()["runs"][0]["new"] == true;
    assert!(is_new(0));
    hide_last("entries");
    assert!(is_new(1) && !is_new(0));

    hide_last("entries");
    hide_last("checkpoints");
    assert!(is_new(2) && !is_new(1));

    // An entry whose sender was never answered, and which no checkpoint covers.
    proxy.on_puts("/checkpoints/", vec![Action::Refuse(403, "AccessDenied")]);
    oracle.send(&home, "CTL-1", 3).exits(2);
    hide_last("entries");
    assert_eq!(oracle.holds().runs, 3);
    assert!(is_new(4) && !is_new(3));

    let report = home.run(&["verify", "--json"]).exits(1).json();
    let mut kinds = each(&report["findings"], "kind");
    // A writer may put over a marker before a listing shows it that the place is taken.
    kinds.retain(|kind| *kind != "newer_version");
    assert_eq!((oracle.holds().runs, &report["runs"], kinds), (5, &json!(5), vec!["delete_marker"; 4]));
}
