//! Kafka's TLS and sign-ins.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::refusals::health;
use crate::{
    services,
    stamps::authority::{EC, LEAF, Openssl},
    support::*,
};

#[test]
fn a_refused_sign_in_is_named_and_loses_nothing() {
    let (folder, openssl) = (Home::empty(), Openssl::new());
    openssl.certify("root", EC, None, "");
    openssl.certify("broker", EC, Some("root"), &format!("{LEAF} -addext subjectAltName=IP:127.0.0.1"));
    let identity = folder.write("broker.pem", [openssl.read("broker.crt"), openssl.read("broker.key")].concat());
    let mut command = services::python("sinks/broker.py");
    command.args([services::kafka(), &identity, services::SECRET_KEY]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut front = command.spawn().unwrap();
    let address = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let login = "user = \"tickmark\"\npassword_env = \"KAFKA_PASSWORD\"";
    let attempt = |mechanism: &str, rest: &str, tls: bool| {
        let (mut home, topic) = (Home::new(), services::unique("runs-"));
        home.emit(&plain("CTL-A", TIME, &["pass"]), &[]);
        home.configure(&format!(
            "[sinks.kafka]\nbrokers = [{address:?}]\ntopic = {topic:?}\ntls = {tls}\n\
             [sinks.kafka.sasl]\nmechanism = {mechanism:?}\n{rest}"
        ));
        home.env = services::aws_env("http://127.0.0.1:9", "http://127.0.0.1:9");
        home.env.extend(
            [
                ("SSL_CERT_FILE", &*home.write("root.pem", openssl.read("root.crt"))),
                ("AWS_SESSION_TOKEN", "a+b/c="),
                ("KAFKA_PASSWORD", "wr0ngk3y"),
                ("AWS_SECRET_ACCESS_KEY", "wr0ngk3y"),
            ]
            .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        (home.run(&["sinks", "deliver"]).exits(2), home, topic)
    };
    std::thread::scope(|scope| {
        for (mechanism, rest) in [("PLAIN", login), ("SCRAM-SHA-512", login), ("AWS_MSK_IAM", "")] {
            scope.spawn(move || {
                let (ran, mut home, topic) = attempt(mechanism, rest, true);
                assert!(!ran.says("it refused the sign-in").stderr.contains("wr0ngk3y"));
                assert!(text(&health(&home)[0]["words"]).contains("it refused the sign-in"));
                home.env.iter_mut().filter(|it| it.1 == "wr0ngk3y").for_each(|it| it.1 = services::SECRET_KEY.into());
                home.ok(&["sinks", "deliver"]).says("kafka: sent 1");
                Ran::of(services::python("sinks/consume.py").args([services::kafka(), &topic, "1"])).says("CTL-A");
            });
        }
        scope.spawn(|| attempt("SCRAM-SHA-256", login, true).0.says("does not offer this sign-in"));
        scope.spawn(|| attempt("AWS_MSK_IAM", "", false).0.says("set tls = true"));
    });
    drop(front.stdin.take());
    front.wait().unwrap();
}
