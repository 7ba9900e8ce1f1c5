//! What `Reader` and `Store` promise, tried on every back end.

use std::{ops::ControlFlow, thread};

use tickmark_archive::store::{Folder, Object, Reader, Store, Want};

use super::{bucket, create, far_off, store};
use crate::services::minio;

macro_rules! on_every_store {
    ($($test:ident),*) => {
        mod on_a_folder {
            $(#[test] fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::Folder::new(folder.path()));
            })*
        }
        mod on_a_bucket {
            $(#[test] fn $test() {
                super::$test(&super::store(super::minio(), &super::bucket(super::minio())));
            })*
        }
    };
}

on_every_store!(
    objects_come_back_as_they_were_put,
    a_taken_key_keeps_its_bytes,
    of_racing_batches_for_a_new_folder_each_key_has_one_winner,
    listings_ascend_and_stop_when_told,
    creating_in_order_stops_at_a_taken_key,
    of_racing_writers_one_wins,
    racing_writers_of_a_named_object_agree_on_its_version
);

fn objects_come_back_as_they_were_put(store: &dyn Store) {
    let large: Vec<_> = (0..1_000_000_u32).map(|n| (n % 251) as u8).collect();
    let keys = ["a/year=2026/x.json", "a/empty", "a/large", "a/é + &.txt", "a/large.1"];
    let contents: [&[u8]; 5] = [b"{}", b"", &large, b"odd", b"spare"];
    let objects: Vec<_> = keys.iter().zip(contents).map(|(key, bytes)| Object { key, bytes }).collect();
    let created = store.create(&objects, far_off()).unwrap();
    let mut wanted = Vec::new();
    for (Object { key, bytes }, created) in objects.iter().zip(&created) {
        assert_eq!(created.other_bytes, None);
        for version in [None, created.version.as_deref()] {
            assert!(store.get(key, version).unwrap().unwrap() == *bytes, "{key}");
            wanted.push((Want { key, version, sha256: None }, Some(bytes.to_vec())));
        }
    }
    for key in ["a/larg", "a/year=2026", "b/x"] {
        assert_eq!(store.get(key, None).unwrap(), None);
        wanted.push((Want { key, version: None, sha256: None }, None));
    }
    let (wanted, expected): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
    assert!(store.get_many(&wanted).into_iter().map(Result::unwrap).eq(expected));
    assert!(store.get_many(&[]).is_empty() && store.create(&[], far_off()).unwrap().is_empty());
}

fn a_taken_key_keeps_its_bytes(store: &dyn Store) {
    let [first, same, other] = ["one", "one", "two"].map(|text| create(store, "a/key", text).unwrap());
    assert_eq!((&same.version, same.other_bytes), (&first.version, None));
    assert_eq!(other.other_bytes.unwrap(), b"one");
    assert_eq!(store.get("a/key", None).unwrap().unwrap(), b"one");
    assert!(store.shadowed("").unwrap().is_empty());
}

fn of_racing_batches_for_a_new_folder_each_key_has_one_winner(store: &dyn Store) {
    let keys: Vec<_> = (0..40).map(|n| format!("a/day/{n:02}")).collect();
    let put = |n: u8| {
        let bytes = [n];
        let objects = keys[n as usize * 10..][..20].iter().map(|key| Object { key, bytes: &bytes });
        store.create(&objects.collect::<Vec<_>>(), far_off()).unwrap()
    };
    let created = thread::scope(|scope| [0, 1, 2].map(|n| scope.spawn(move || put(n))).map(|it| it.join().unwrap()));
    let reader: &dyn Reader = store;
    let held = reader.get_keys(&keys).unwrap();
    for (n, created) in created.into_iter().enumerate() {
        let told: Vec<_> = created.into_iter().map(|it| it.other_bytes.or(Some(vec![n as u8]))).collect();
        assert_eq!(told, held[n * 10..][..20]);
    }
    assert_eq!(reader.keys("").unwrap(), keys);
}

fn listings_ascend_and_stop_when_told(store: &dyn Store) {
    let mut keys: Vec<_> = (0..45).map(|n| format!("a/{}/{n:02}", ["x", "x-1", "x.y"][n % 3])).collect();
    keys.extend(["a/x0", "ab/c", "top"].map(String::from));
    store.create(&keys.iter().map(|key| Object { key, bytes: b"-" }).collect::<Vec<_>>(), far_off()).unwrap();
    keys.sort();
    let reader: &dyn Reader = store;
    assert_eq!(reader.keys("").unwrap(), keys);
    assert_eq!(reader.keys("a/").unwrap(), keys[..46]);
    assert_eq!(store.folders("").unwrap(), ["a", "ab"]);
    assert_eq!(store.folders("a/").unwrap(), ["x-1", "x.y", "x"]);
    assert!(reader.keys("none/").unwrap().is_empty() && store.folders("none/").unwrap().is_empty());
    let mut seen = Vec::new();
    let mut first_only = |key: &str| {
        seen.push(key.to_owned());
        ControlFlow::Break(())
    };
    store.list("a/", &mut first_only).unwrap();
    assert_eq!(seen, keys[..1]);
}

fn creating_in_order_stops_at_a_taken_key(store: &dyn Store) {
    create(store, "log/2", "theirs").unwrap();
    let objects = ["log/0", "log/1", "log/2", "log/3"].map(|key| Object { key, bytes: b"ours" });
    assert_eq!(store.create_in_order(&objects, far_off()).unwrap(), 2);
    let held = objects.map(|it| store.get(it.key, None).unwrap().map(|bytes| String::from_utf8(bytes).unwrap()));
    assert_eq!(held.each_ref().map(Option::as_deref), [Some("ours"), Some("ours"), Some("theirs"), None]);
}

fn of_racing_writers_one_wins(store: &dyn Store) {
    for key in ["log/0", "log/1", "log/2"] {
        let commit = |n: u8| store.create_in_order(&[Object { key, bytes: &[n] }], far_off()).unwrap() == 1;
        let winners: Vec<_> = thread::scope(|scope| {
            let writers = [0, 1, 2, 3, 4, 5].map(|n| scope.spawn(move || commit(n).then_some(n)));
            writers.into_iter().filter_map(|writer| writer.join().unwrap()).collect()
        });
        assert_eq!(store.get(key, None).unwrap().unwrap(), winners);
    }
}

fn racing_writers_of_a_named_object_agree_on_its_version(store: &dyn Store) {
    for key in ["_attachments/0", "_attachments/1", "records/2"] {
        let create = || store.create_named(&[Object { key, bytes: b"same" }], far_off()).unwrap().remove(0);
        let created = thread::scope(|scope| [(); 6].map(|()| scope.spawn(create)).map(|it| it.join().unwrap()));
        assert!(created.iter().all(|it| it.version == created[0].version && it.other_bytes.is_none()), "{created:?}");
        assert_eq!(store.get(key, created[0].version.as_deref()).unwrap().unwrap(), b"same");
    }
}
