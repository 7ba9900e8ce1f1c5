//! A real witness on loopback, where its programs are at hand.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use tickmark_archive::{http, witness::Answer};
use tickmark_evidence::witness::{Trust, VerifierKey, Witness};

use crate::home::Home;

const PROGRAMS: [&str; 5] = ["litewitness", "witnessctl", "ssh-agent", "ssh-add", "ssh-keygen"];
const NAME: &str = "demo-witness.example";
const SOCKET: &str = "agent.sock";
const START_WITHIN: Duration = Duration::from_secs(15);

/// It has cosigned the archive, and runs until it is dropped.
pub struct Running {
    pub key: VerifierKey,
    /// The line that pins it, with the archive's key and name.
    pub trust: String,
    _programs: [Program; 2],
}

/// An error says why there is no witness.
pub fn start(home: &Home) -> Result<Running> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &&str| !std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    if let Some(name) = PROGRAMS.into_iter().find(is_missing) {
        bail!("{name} is not on PATH; see docs/witnesses.md");
    }
    // The programs run in it and get short names, as a socket's path may have only about 100 bytes.
    let folder = &home.folder.join("witness");
    fs::create_dir(folder)?;
    run(folder, "ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "key"])?;
    let listed = run(folder, "ssh-keygen", &["-l", "-f", "key.pub"])?;
    let fingerprint = listed.split(' ').nth(1).context("ssh-keygen gave no fingerprint")?;
    let agent = Program::start(folder, "ssh-agent", &["-D", "-a", SOCKET])?;
    once_ready(|| run(folder, "ssh-add", &["key"]))?;

    let emitter = home.emitter();
    let ours = emitter.witness_log(None)?.key;
    run(folder, "witnessctl", &["add-log", "-db", "logs.db", "-origin", ours.name()])?;
    run(folder, "witnessctl", &["add-key", "-db", "logs.db", "-origin", ours.name(), "-key", &ours.to_string()])?;
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.to_string();
    let flags = ["-db", "logs.db", "-ssh-agent", SOCKET, "-key", fingerprint, "-name", NAME, "-listen", &address];
    let (server, url) = (Program::start(folder, "litewitness", &flags)?, format!("http://{address}"));
    let key = once_ready(|| key_at(&url)).context("litewitness did not start")?;

    let witness = Witness { url, key: key.clone() };
    emitter.add_witness(witness.clone())?;
    for (_, answer) in emitter.seal_witnessed_heads()?.answers {
        if let Answer::Refused(why) | Answer::Unanswered(why) = answer {
            bail!("litewitness did not cosign: {why}");
        }
    }
    Ok(Running { key, trust: Trust::line(&*emitter.archive().catalog()?, &[witness]), _programs: [server, agent] })
}

/// Its front page names it.
fn key_at(url: &str) -> Result<VerifierKey> {
    let (_, page) = http::answer(http::agent(Duration::from_secs(2)).get(url).config().proxy(None).build().call())?;
    let page = String::from_utf8_lossy(&page).into_owned();
    let words = page.split(|c: char| c.is_whitespace() || "<>".contains(c));
    words.filter(|word| word.starts_with(NAME)).find_map(|word| word.parse().ok()).context("its page shows no key")
}

fn once_ready<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(_) if began.elapsed() < START_WITHIN => thread::sleep(Duration::from_millis(30)),
            outcome => return outcome,
        }
    }
}

fn run(folder: &Path, program: &str, args: &[&str]) -> Result<String> {
    let output = Command::new(program).args(args).current_dir(folder).env("SSH_AUTH_SOCK", SOCKET).output();
    let output = output.with_context(|| format!("{program} did not start"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", said.lines().next().unwrap_or("it gave no reason"));
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// A shell ends it when our end of a pipe closes, so that it does not outlive even a demo that is killed.
struct Program(Child);

impl Program {
    fn start(folder: &Path, program: &str, args: &[&str]) -> Result<Self> {
        let log = File::create(folder.join(format!("{program}.log")))?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#""$@" & read -r _; kill $!; wait"#, "sh", program]).args(args).current_dir(folder);
        // Ctrl-C would end the shell, and leave the program.
        Ok(Self(shell.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).spawn()?))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // This closes the pipe first.
        let _ = self.0.wait();
    }
}
