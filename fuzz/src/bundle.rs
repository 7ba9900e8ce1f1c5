//! A bundle's ZIP. Its crate would bring the AWS SDK, so its source is included, with the little that it needs.

#[allow(dead_code)]
#[path = "../../crates/audit/src/bundle/unzip.rs"]
mod unzip;

use std::sync::{Mutex, MutexGuard};

const CONTENTS: &str = "bundle.json";
const MAX_TEXT_BYTES: u64 = 500 << 20;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

pub fn zip(bytes: &[u8]) {
    let Ok(mut files) = unzip::Files::open(&crate::saved("zip", bytes)) else { return };
    for path in files.unread().clone() {
        assert!(!path.split('/').any(|part| part == ".."));
        if let Ok(Some(bytes)) = files.read(&path) {
            assert_eq!(files.size(&path), Some(bytes.len() as u64));
        }
    }
}
