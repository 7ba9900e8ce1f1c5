//! The steps of docs/deploy.md, with the Dockerfile's user and variables. `confined` stands in for the engine.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use crate::{
    lambda::{request, runtime::Function},
    reference::skip,
    routes::caller::Server,
    s3,
    support::{Home, Ran, TIME, items, plain, text},
};

const PATH: &str = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The rest of the last line of `file` that starts with `start`.
fn line(file: &str, start: &str) -> String {
    let text = fs::read_to_string(format!("{}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().rev().find_map(|line| line.strip_prefix(start)).unwrap().into()
}

fn can_confine() -> bool {
    let tried = Command::new("unshare").args(["--mount", "chroot", "--userspec=10001:10001", "/", "true"]).output();
    let can = tried.is_ok_and(|it| it.status.success());
    if !can {
        skip("the container's and the Lambda's layout, as only root can mount and be another user");
    }
    can
}

/// A working folder with a copy of the home, modes and all, as `home`.
fn beside(home: &Home) -> Home {
    let mut work = Home::empty();
    work.env = home.env.clone();
    Ran::of(Command::new("cp").arg("-a").arg(home.path(".")).arg(work.path("home"))).exits(0);
    fs::create_dir(work.path("root")).unwrap();
    work
}

fn confined(work: &Home, user: &str, rest: &str) -> Command {
    let mut command = Command::new("unshare");
    command.env_clear().env("PATH", PATH).env("TICKMARK", env!("CARGO_BIN_EXE_tickmark"));
    command.env("AWS_EC2_METADATA_DISABLED", "true").envs(work.env.clone());
    command.args(["--mount", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/deploy/confined")]).arg(work.path("root"));
    let word = |word: &str| word.trim_matches('"').replace("$PWD", work.path("").to_str().unwrap());
    command.arg(user).args(rest.split(' ').map(word));
    command
}

/// The documented `docker run`, with one part of it replaced. It listens on loopback alone.
fn container(work: &Home, (from, to): (&str, &str)) -> Command {
    let run = line("docs/deploy.md", "docker run --read-only ").replace("-p 8080:8080 ", "");
    assert!(run.contains(from), "{from:?} is not in {run}");
    let start: Vec<String> =
        serde_json::from_str(&line("Dockerfile", "CMD ").replace("0.0.0.0:8080", "127.0.0.1:0")).unwrap();
    let mut command = confined(work, &line("Dockerfile", "USER "), &run.replacen(from, to, 1));
    command.args(start).envs(line("Dockerfile", "ENV ").split(' ').map(|it| it.split_once('=').unwrap()));
    command
}

fn hand_over(work: &Home) {
    let step = format!("chown {}", line("docs/deploy.md", "sudo chown "));
    Ran::of(Command::new("sh").args(["-c", &step]).current_dir(work.path(""))).exits(0);
}

const AS_WRITTEN: (&str, &str) = ("", "");
const READ_ONLY: (&str, &str) = ("/home/tickmark\"", "/home/tickmark:ro\"");

#[test]
fn the_container_seals_searches_and_exports_as_its_own_user() {
    if !can_confine() {
        return;
    }
    for home in [Home::new(), s3::home().0] {
        home.register("CTL-1", serde_json::json!({}));
        home.emit(&plain("CTL-1", TIME, &["pass"]), &[]);
        let ([sender, admin], work) = (["emitter", "admin"].map(|role| home.token(role, &[])), beside(&home));
        assert_eq!(home.path("tickmark.toml").metadata().unwrap().permissions().mode() & 0o077, 0);
        let refused = Ran::of_server(&mut container(&work, AS_WRITTEN)).exits(2).says("chown -R 10001");
        assert!(!refused.stderr.contains("tickmark init"), "{refused:?}");

        hand_over(&work);
        if home.env.is_empty() {
            Ran::of_server(&mut container(&work, READ_ONLY)).exits(2).says("mount the home without :ro");
        } else {
            // Without access it ends just after its warnings.
            let mut bare =
                container(&work, ("--tmpfs /tmp -v \"$PWD/home:/home/tickmark\"", "-v $PWD/home:/home/tickmark:ro"));
            Ran::of_server(bare.env("AWS_ACCESS_KEY_ID", "nobody"))
                .exits(2)
                .says("add --tmpfs /tmp")
                .says("searches fail");
            let settings = fs::read_to_string(work.path("home/tickmark.toml")).unwrap();
            work.write("home/tickmark.toml", format!("{settings}\n[sinks.slack]\nwebhook_env = \"HOOK\"\n"));
            Ran::of_server(&mut container(&work, READ_ONLY)).exits(2).says("no alert is sent without it");
            work.write("home/tickmark.toml", settings);
        }
        let server = Server::of(container(&work, AS_WRITTEN));
        server.stranger().get("/readyz").is(200);
        server.with_token(&sender).post("/api/v1/runs", plain("CTL-2", TIME, &["fail"]).to_string()).is(201);
        let admin = server.with_token(&admin);
        assert_eq!(items(&admin.json("/api/v1/evidence")["items"]).len(), 2);
        let draw = serde_json::json!({ "period": "2026-Q3", "seed": "a", "size": 1 }).to_string();
        let drawn =
            admin.with("content-type", "application/json").post("/api/v1/controls/CTL-1/samples", draw).is(201).json();
        assert!(admin.get(&format!("/api/v1/samples/{}/bundle", text(&drawn["id"]))).is(200).bytes.starts_with(b"PK"));
    }
}

#[test]
fn the_lambda_starts_from_its_package_which_stays_private() {
    let (home, _) = s3::home();
    let (token, work) = (home.token("emitter", &[]), beside(&home));
    // The binary itself would take seconds to compress.
    work.write("lambda/bootstrap", "#!/bin/sh\nexec tickmark lambda\n");
    let step = format!("lambda {}", line("docs/deploy.md", "tickmark lambda "));
    let step: Vec<_> = step.split(' ').collect();
    work.ok(&step).says("bootstrap, keys/");
    assert_eq!(work.path("lambda.zip").metadata().unwrap().permissions().mode() & 0o077, 0);

    let other = beside(&home);
    home.configure("[stamps]\ncertificate = \"../authority.pem\"");
    fs::copy(home.path("tickmark.toml"), other.path("home/tickmark.toml")).unwrap();
    other.run(&step).exits(2).says("put it in the home");
    beside(&Home::new()).run(&step).exits(2).says("cannot write to a folder");
    if !can_confine() {
        return;
    }

    zip::ZipArchive::new(fs::File::open(work.path("lambda.zip")).unwrap()).unwrap().extract(work.path("task")).unwrap();
    let mut command = confined(&work, "10001", "--tmpfs /tmp -v $PWD/task:/var/task:ro /var/task/bootstrap");
    command.env("LAMBDA_TASK_ROOT", "/var/task");
    let mut function = Function::of(command, work, Home::empty(), "unused");
    let run = plain("CTL-1", TIME, &["pass"]).to_string();
    let answer = function.invoke(&request("POST", "/api/v1/runs", &token, run.as_bytes())).unwrap();
    assert_eq!(answer["statusCode"], 201, "{answer}");
    assert!(!function.log().contains("WARN"), "{}", function.log());
}
