//! What `docs/limits.md` states.

mod attachments;
mod files;
mod rate;
mod requests;

use std::{io::Write, process::Command};

use flate2::{Compression, write::GzEncoder};

use crate::support::{Home, sample};

const MIB: usize = 1 << 20;

/// The binary, which the system ends once it has taken this much memory.
fn capped(home: &Home, mib: usize, args: &[&str]) -> Command {
    let (plain, mut shell) = (home.command(args), Command::new("/bin/sh"));
    shell.args(["-c", &format!("ulimit -d {} && exec \"$@\"", mib << 10), "sh"]).arg(plain.get_program()).args(args);
    shell.current_dir(home.path("")).env_clear().envs(plain.get_envs().filter_map(|(name, it)| Some((name, it?))));
    // Each thread's stack counts, however many cores there are.
    shell.env("RAYON_NUM_THREADS", "2").env("TOKIO_WORKER_THREADS", "2");
    // So would what the allocator reserves and never uses.
    shell.env("MIMALLOC_ARENA_RESERVE", "0");
    shell
}

/// `start`, and then `filler` for so many MiB, in a few hundred KiB of gzip.
fn bomb(start: &str, filler: &str, mib: usize) -> Vec<u8> {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    [gzip(start), gzip(&filler.repeat(MIB / filler.len())).repeat(mib)].concat()
}

fn list_of(item: &str, count: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(count - 1))
}

/// Results that are past a limit, each with words of its refusal.
fn past_the_limits() -> Vec<(Vec<u8>, &'static str)> {
    let plain = |source: &str, checks: String| {
        format!(
            r#"{{"tickmark":1,"engine":"e","source":"{source}","started_at":"2026-01-01T00:00:00Z","checks":{checks}}}"#
        )
    };
    let event = |job: &str, count| {
        let facets = format!(r#"{{"dataQualityAssertions":{{"assertions":{}}}}}"#, list_of("{}", count));
        format!(
            r#"{{"eventType":"COMPLETE","eventTime":"2026-01-01T00:00:00Z","run":{{"runId":"1"}},"job":{{"name":"{job}"}},"inputs":[{{"facets":{facets}}}]}}"#
        )
    };
    let controls = (0..10_001).map(|n| format!(r#"{{"name":"{n}","result":"pass","control_id":"C{n}"}}"#));
    let members = |count| Vec::from_iter((b'a'..).take(count).map(|it| format!("\"{}\":0", it as char))).join(",");
    let texts = [
        ("{\"a\":".repeat(100_000), "64 levels"),
        (list_of("{}", 1_000_001), "1000000 objects"),
        (plain("s", list_of("0", 8_000_001)), "8000000 JSON values"),
        (plain("s", list_of("0", 100_001)), "100000 checks"),
        (plain(&"s".repeat(MIB), list_of(r#"{"name":"n","result":"pass"}"#, 150)), "128 MiB of text"),
        (list_of(&format!("{{{}}}", members(12)), 400_000), "700 MiB"),
        (plain("s", format!("[{}]", Vec::from_iter(controls).join(","))), "10000 controls"),
        (event("j", 10_001), "10000 assertions"),
    ];
    let bombs = [(bomb("{\"a\":", " ", 2000), "decompressed, it is larger than the limit of 256 MiB")];
    texts.into_iter().map(|(text, words)| (text.into_bytes(), words)).chain(bombs).collect()
}

const DBT_RESULTS: &str = "dbt/1.12.8/build_fail/run_results.json";

/// The manifest of [`DBT_RESULTS`], with models added until it has 200 MB.
fn large_manifest() -> Vec<u8> {
    let small = crate::support::read_json(sample("dbt/1.12.8/build_fail/manifest.json"));
    let mut model =
        small["nodes"].as_object().unwrap().iter().find(|(id, _)| id.starts_with("model.")).unwrap().1.clone();
    model["compiled_code"] = "select 1 as one union all\n".repeat(400).into();
    let model = model.to_string();
    let models: String = (0..=200_000_000 / model.len()).map(|n| format!("\"model.big.m{n}\":{model},")).collect();
    let rest = ["sources", "unit_tests"].map(|name| format!("\"{name}\":{}", small[name])).join(",");
    format!("{{\"metadata\":{},\"nodes\":{{{models}{},{rest}}}", small["metadata"], &small["nodes"].to_string()[1..])
        .into()
}
