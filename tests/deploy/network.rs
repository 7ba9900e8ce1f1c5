//! Proxies, regions, and what a probe costs.

use serde_json::json;

use crate::{
    keys::{self, Front},
    routes::caller::Server,
    s3::{self, proxy::Proxy},
    scripted::{Scripted, says},
    services::{ACCESS_KEY, SECRET_KEY, minio},
    support::{Home, Ran, TIME, hour, plain},
};

fn emit(home: &Home, n: usize, variables: &[(&str, &str)]) -> Ran {
    let file = home.write("run.json", plain("CTL-1", &hour(n), &["pass"]).to_string());
    Ran::of(home.command(&["emit", &file]).envs(variables.iter().copied()))
}

#[test]
fn s3_is_reached_through_the_proxy_but_credentials_are_not() {
    let ((mut home, _), proxy) = (s3::home(), Proxy::start(minio()));
    let given = json!({ "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Token": "", "Expiration": "2099-01-01T00:00:00Z" });
    let task = Scripted::in_turn(vec![says(200, given)]);
    home.env.retain(|(name, _)| !name.contains("ACCESS_KEY"));
    home.env.extend([
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI".into(), task.url.clone()),
        ("HTTP_PROXY".into(), proxy.url.clone()),
    ]);
    emit(&home, 0, &[]).exits(0);
    let requests = proxy.take_requests();
    assert!(requests.iter().any(|it| it.puts("/entries/")) && !task.heard().is_empty());
    assert!(requests.iter().all(|it| it.target.starts_with(minio())), "{requests:?}");
    emit(&home, 1, &[("NO_PROXY", "127.0.0.1")]).exits(0);
    assert!(proxy.take_requests().is_empty());
}

#[test]
fn kms_is_reached_through_the_proxy() {
    let ((home, _), proxy) = (keys::home(&[]), Scripted::in_turn(vec![says(403, json!({}))]));
    emit(&home, 0, &[("http_proxy", &proxy.url)]).exits(2);
    assert!(proxy.heard()[0].headers["x-amz-target"].starts_with("TrentService."));
    let secure = crate::services::ministack().replace("http://", "");
    emit(&home, 0, &[("HTTPS_PROXY", &proxy.url), ("AWS_ENDPOINT_URL_KMS", &format!("https://{secure}"))]).exits(2);
    assert!(proxy.heard().iter().any(|it| it.line.starts_with(&format!("CONNECT {secure}"))));
    emit(&home, 0, &[("HTTP_PROXY", &proxy.url), ("no_proxy", "127.0.0.0/8")]).exits(0);
}

#[test]
fn a_bucket_in_another_region_takes_runs_and_the_trail() {
    let (home, _, proxy) = s3::home_behind(minio());
    crate::support::edit(home.path("tickmark.toml"), "\n[archive]\n", "\n[archive]\nregion = \"eu-central-1\"\n");
    proxy.take_requests();
    let server = Server::start(&home, &[]);
    server.caller(&home, "emitter", &[]).post("/api/v1/runs", plain("CTL-1", TIME, &["pass"]).to_string()).is(201);
    let requests = proxy.take_requests();
    assert!(requests.iter().any(|it| it.puts("_trail/")));
    assert!(requests.iter().all(|it| it.head.contains("/eu-central-1/s3/")), "{requests:?}");
}

#[test]
fn probes_pay_for_one_signature_and_see_a_key_that_is_refused() {
    let (mut home, _) = keys::home(&[]);
    let front = Front::of(&mut home);
    let server = Server::start(&home, &["--only", "portal"]);
    front.set(json!({ "refuse": [[ACCESS_KEY, "Sign", "", "DisabledException"]] }));
    server.stranger().get("/readyz").is(503).says("as KMS failed").hides("arn:");
    front.set(json!({}));
    (0..5).for_each(|_| drop(server.stranger().get("/readyz").is(200)));
    assert_eq!([front.calls("Sign").len(), front.calls("DescribeKey").len()], [1, 4]);
    // Those four name no account: they would be refused here if they did.
    front.set(json!({ "refuse": [[ACCESS_KEY, "DescribeKey", "", "ThrottlingException"]] }));
    server.stranger().get("/metrics").says("tickmark_keys_up 1");
}
