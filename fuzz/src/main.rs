//! Every fuzz target in one binary, which the variable `TARGET` chooses among. `seed.py` gives each its first inputs.

#![no_main]

mod bundle;
mod engines;
mod evidence;
mod mutate;
mod stamp;
mod tables;

use std::{path::PathBuf, sync::LazyLock};

type Target = fn(&[u8]);

static TARGET: LazyLock<Target> = LazyLock::new(|| match std::env::var("TARGET").unwrap_or_default().as_str() {
    "access" => tables::access,
    "batch" => tables::batch,
    "changes" => tables::changes,
    "checkpoint" => evidence::checkpoint,
    "cosignature" => evidence::cosignature,
    "entry" => evidence::entry,
    "envelope" => tables::envelope,
    "existing" => evidence::existing,
    "export" => bundle::export,
    "id_token" => evidence::id_token,
    "list" => tables::list,
    "manifest" => engines::manifest,
    "matrix" => tables::matrix,
    "message" => engines::message,
    "names" => evidence::names,
    "proof" => evidence::proof,
    "record" => evidence::record,
    "registry" => tables::registry,
    "results" => engines::results,
    "schedule" => evidence::schedule,
    "stamp" => stamp::token,
    "table" => tables::table,
    "workbook" => tables::workbook,
    "zip" => bundle::zip,
    other => panic!("there is no target {other:?}"),
});

/// For the readers that take a path.
fn saved(name: &str, bytes: &[u8]) -> PathBuf {
    let path = std::env::temp_dir().join(format!("fuzz-{}.{name}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    path
}

libfuzzer_sys::fuzz_target!(
    // libFuzzer's hook aborts at once, also where the Parquet reader would catch its library's panic.
    init: drop(std::panic::take_hook()),
    |bytes: &[u8]| TARGET(bytes)
);

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    match mutate::json(&data[..size], seed).filter(|text| text.len() <= most) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
});
