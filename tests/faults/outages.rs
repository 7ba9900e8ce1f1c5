//! S3, KMS, Snowflake and each sink: down, slow and throttling. The identity provider is in `end2end/sign-on.spec.js`.

use std::fs;

use serde_json::{Value, json};
use tickmark_archive::Clock;

use super::{
    Oracle, at_once, eventually,
    relay::{Relay, Weather},
    run, side_by_side,
};
use crate::{
    keys,
    routes::caller::Server,
    s3,
    scripted::{Scripted, says},
    services::{self, minio, ministack, snowduck},
    snowflake::{Database, toml_for},
    support::{Home, Ran, items, plain, text},
};

/// Nothing can be sealed or shown without this service, and one server lives through its outage.
fn without_a_vital_service(home: &Home, oracle: &Oracle, relay: &Relay, weather: Weather, words: &str) {
    let receipt = oracle.send(home, "CTL-1", 0).exits(0).json();
    let record = format!("/api/v1/evidence/{}", text(&receipt["runs"][0]["evidence_ids"][0]));
    let server = Server::start(home, &[]);
    let [sender, auditor] = ["emitter", "auditor"].map(|role| server.caller(home, role, &[]));
    let post = || sender.post("/api/v1/runs", run("CTL-1", 2).to_string());
    relay.set(weather);
    at_once(&[&|| drop(oracle.send(home, "CTL-1", 1).exits(2).says(words)), &|| drop(post().is(503)), &|| {
        drop(auditor.get(&record).is(503).hides("ledger"))
    }]);
    assert_eq!(oracle.holds().runs, 1);
    relay.set(Weather::Slow);
    at_once(&[&|| drop(oracle.send(home, "CTL-1", 1).exits(0)), &|| oracle.hears(&post().is(201).json()), &|| {
        drop(auditor.get(&record).is(200).says("ledger"))
    }]);
    relay.set(Weather::Fair);
    drop(server);
    oracle.recovered(home, 3);
}

#[test]
fn s3_is_down_throttles_or_is_slow() {
    let throttling = Weather::Throttling(503, "<Error><Code>SlowDown</Code><Message>Slow down</Message></Error>");
    side_by_side([(Weather::Down, "S3 gave no answer"), (throttling, "503 SlowDown")], |(weather, words)| {
        let relay = Relay::to(minio());
        let (home, bucket) = s3::home_on(&relay.url);
        without_a_vital_service(&home, &Oracle::new(s3::store(minio(), &bucket)), &relay, weather, words);
        relay.set(weather);
        assert!(home.run(&["verify", "--json"]).exits(2).says(words).json()["findings"][0].is_null());
    });
}

#[test]
fn kms_is_down_throttles_or_is_slow() {
    let throttling = Weather::Throttling(400, r#"{"__type":"ThrottlingException"}"#);
    side_by_side([(Weather::Down, "KMS gave no answer"), (throttling, "KMS is throttling")], |(weather, words)| {
        let (relay, (mut home, _)) = (Relay::to(ministack()), keys::home(&[]));
        home.env.push(("AWS_ENDPOINT_URL_KMS".into(), relay.url.clone()));
        without_a_vital_service(&home, &Oracle::of(&home), &relay, weather, words);
    });
}

#[test]
fn snowflake_is_down_throttles_or_is_slow() {
    let (relay, database, home) = (Relay::to(snowduck()), Database::new(), Home::new());
    home.configure(&database.toml_at(&relay.url));
    let oracle = Oracle::of(&home);
    oracle.send(&home, "CTL-1", 0).exits(0);
    let (server, portal) = (Server::start(&home, &[]), Server::start(&home, &["--only", "portal"]));
    let auditor = server.caller(&home, "auditor", &[]);
    for (n, weather) in [(1, Weather::Down), (2, Weather::Throttling(429, "{}"))] {
        relay.set(weather);
        let receipt = oracle.send(&home, "CTL-1", n).exits(0).says("not yet searchable").json();
        at_once(&[
            &|| drop(auditor.get("/api/v1/evidence").is(503).says("the search index")),
            &|| {
                drop(auditor.get(&format!("/api/v1/evidence/{}", text(&receipt["runs"][0]["evidence_ids"][0]))).is(200))
            },
            &|| drop(home.run(&["verify"]).exits(2).says("No findings")),
        ]);
        assert_eq!(oracle.holds().runs, n + 1);
    }
    relay.set(Weather::Slow);
    // A portal alone cannot add the rows, and must not show the others as if they were all.
    let alone = auditor.at(&portal).get("/api/v1/evidence");
    assert!(alone.status == 503 || items(&alone.json()["items"]).len() == 6, "{}", alone.text());
    let found = eventually(|| Some(auditor.get("/api/v1/evidence")).filter(|it| it.status == 200));
    assert_eq!(items(&found.json()["items"]).len(), 6);
    oracle.recovered(&home, 3);
}

#[test]
fn a_hanging_snowflake_holds_up_only_the_first_run_for_long() {
    let (silent, database, home) = (Relay::to(snowduck()), Database::new(), Home::new());
    silent.set(Weather::Hanging);
    let (settings, oracle) = (fs::read_to_string(home.path("tickmark.toml")).unwrap(), Oracle::of(&home));
    home.configure(&(toml_for(&silent.url, &database.name) + "timeout_seconds = 3"));
    for (n, words) in ["within 3 s", "within 2 s"].into_iter().enumerate() {
        oracle.send(&home, "CTL-1", n).exits(0).says(words);
    }
    home.write("tickmark.toml", settings);
    home.configure(&database.toml());
    // On a busy machine even a sound server can miss the short wait.
    eventually(|| (!oracle.send(&home, "CTL-1", 1).exits(0).stderr.contains("searchable")).then_some(()));
    assert!(!home.path("snowflake-hangs").exists());
    oracle.recovered(&home, 2);
}

#[test]
fn each_sink_is_down_hangs_throttles_or_is_slow() {
    side_by_side([Weather::Down, Weather::Hanging, Weather::Throttling(429, "")], |weather| {
        let servers = [(); 3].map(|()| Scripted::in_turn(vec![says(202, json!({}))]));
        let relays = [&*servers[0].url, &servers[1].url, &servers[2].url, services::kafka()].map(Relay::to);
        let ([lineage, slack, pager, broker], topic, mut home) = (&relays, services::unique("runs-"), Home::new());
        home.configure(&format!(
            "[sinks.openlineage]\nurl = {:?}\n[sinks.slack]\nwebhook_env = \"SLACK\"\n\
             [sinks.pagerduty]\nurl = {:?}\nrouting_key_env = \"KEY\"\n[sinks.kafka]\nbrokers = [{:?}]\ntopic = {topic:?}",
            lineage.url, pager.url, broker.address
        ));
        home.env.extend([("SLACK".into(), format!("{}/hook", slack.url)), ("KEY".into(), "key".into())]);
        // Kafka speaks no HTTP. It throttles by holding its answers back.
        broker.set(if weather == Weather::Down { weather } else { Weather::Hanging });
        relays[..3].iter().for_each(|relay| relay.set(weather));
        let (oracle, times) = (Oracle::of(&home), [-120, -60].map(|ago| Clock::default().now().plus(ago).to_string()));
        for time in &times {
            let file = home.write("run.json", plain("CTL-1", time, &["fail"]).to_string());
            let ran = home.ok(&["emit", &file, "--json"]);
            oracle.hears(&ran.json());
            for sink in ["openlineage", "slack", "pagerduty", "kafka"] {
                assert!(ran.stderr.contains(&format!("{sink} is not up to date")), "{ran:?}");
            }
        }
        oracle.recovered(&home, 2);

        relays.iter().for_each(|relay| relay.set(Weather::Slow));
        home.ok(&["sinks", "deliver"]);
        let consumed = Ran::of(services::python("sinks/consume.py").args([services::kafka(), &topic, "2"])).exits(0);
        let heard = servers.map(|it| Value::from_iter(it.heard().into_iter().map(|it| it.json)).to_string());
        for messages in heard.iter().chain([&consumed.stdout]) {
            assert!(times.iter().all(|time| messages.contains(time)), "{times:?} are not in {messages}");
        }
    });
}
