//! `demo`: builds a fictional company's archive through the real emitter, and serves it.

mod answers;
mod company;
mod direct;
mod engines;
mod health;
mod history;
mod pipeline;
mod row_changes;
mod sample;
mod sign_offs;
mod slips;
mod story;
mod table;
mod tamper;
mod visits;
mod witness;

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, CommandFactory, parser::ValueSource};
use serde_json::json;
use tickmark_app::http;
use tickmark_archive::Clock;
use tickmark_evidence::words::count;

use self::company::Calendar;
use crate::{
    Status,
    cli::{Cli, Global},
    home::DEFAULT_LISTEN,
    service::{Server, stop_signal},
    terminal::quoted,
};

/// How long the server gets to answer what is under way. It also misses a signal that comes just as it starts.
const STOP_WITHIN: Duration = Duration::from_secs(3);

#[derive(Args)]
#[command(
    after_help = "The demo is built in a temporary folder, which is removed on exit, or else in the folder that \
    --home names. TICKMARK_HOME is ignored."
)]
pub struct Demo {
    /// A loopback address [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Alter a record and hide a failed run, to watch both get caught
    #[arg(long)]
    tamper: bool,
    /// Build the archive and stop; keep it with --home
    #[arg(long, conflicts_with = "listen")]
    no_serve: bool,
}

impl Demo {
    pub fn run(&self, global: &Global) -> Result<Status> {
        // Before the build, so that a bad address is refused at once.
        let listener = (!self.no_serve).then(|| self.bind()).transpose()?;
        let url = listener.as_ref().map(TcpListener::local_addr).transpose()?.map(|at| format!("http://{at}"));
        let (end, ended) = mpsc::channel();
        let stop = watch_for_stop(end.clone())?;
        let (folder, temporary) = match named_home(global) {
            Some(folder) => (folder, None),
            None => {
                let made = tempfile::Builder::new().prefix("tickmark-demo-").tempdir();
                let made = made.context("cannot make a temporary folder; name a folder with --home")?;
                (made.path().join(Temporary::HOME), Some(Temporary(made)))
            }
        };

        let calendar = Calendar::at(Clock::default().now());
        complain!("Sealing the history of {} since {}…", company::NAME, calendar.first_day);
        let history = history::seal(&folder, &calendar, &stop)?;
        visits::seal(&history.home, &calendar)?;
        direct::import(&history.home.emitter(), &calendar)?;
        sample::draw(&history.home, &calendar)?;
        let witness = witness::start(&history.home);
        let tampered = if self.tamper { tamper::tamper(&history, calendar.audited)? } else { Vec::new() };
        let sealed: Vec<_> = history.runs.iter().map(|(_, run)| run).chain(&history.others).collect();
        let (home, runs) = (history.home, sealed.len());
        let records: usize = sealed.iter().map(|run| run.evidence_ids.len()).sum();
        let trust = witness.as_ref().ok().map(|it| &it.trust);
        let report = json!({
            "home": folder, "url": url, "key_fingerprint": home.config.key_fingerprint, "period": calendar.audited,
            "controls": history.controls, "runs": runs, "records": records, "tampered": tampered,
            "witness": witness.as_ref().ok().map(|it| &it.key), "trust": trust,
        });
        global.report(&report, || {
            let [controls, runs, records] = [(history.controls, "control"), (runs, "run"), (records, "record")]
                .map(|(number, noun)| count(number as u64, noun));
            say!("Sealed {runs} of {controls}, with {records}, in {}", folder.display());
            if temporary.is_some() {
                say!("That folder is removed on exit; name one with --home to keep it.");
            }
            say!("The key's fingerprint, for an auditor to pin:\n  {}", home.config.key_fingerprint);
            if let Err(why) = &witness {
                say!("No witness has cosigned this demo: {why:#}.");
            }
            if let Some(line) = &trust {
                let link = url.as_ref().map(|url| format!("{url}/trust#")).unwrap_or_default();
                say!("A real witness has cosigned it. It is no outsider: it runs on this machine, and stops with the demo.");
                say!("It saw this history only now, so all but the last day's runs rightly count as sealed late.");
                say!("To pin the key, the archive's name and the witness, once signed in:\n  {link}{line}");
            }
            if temporary.is_none() || url.is_some() {
                say!("Files to drop on the Lineage page:\n  {}", folder.join(pipeline::FOLDER).display());
            }
            for it in &tampered {
                say!("Tampered: {}\n  {}{}", it.what, url.as_deref().unwrap_or_default(), it.path);
            }
            if temporary.is_none() || url.is_some() {
                say!("Check the whole archive with:\n  tickmark verify --home {}", quoted(&folder));
            }
        })?;

        if let Some((listener, url)) = listener.zip(url) {
            let tampered = tampered.into_iter().map(|it| (it.what, it.path)).collect();
            let emitter = home.emitter();
            let sign_in = |company::Persona { name, blurb, grant }| {
                Ok(http::Persona { name, blurb, credential: company::sign_in(&emitter, grant)? })
            };
            let personas = calendar.personas()?.into_iter().map(sign_in).collect::<Result<_>>()?;
            let server = Server::new(&home, None, Some(http::Demo { personas, tampered }))?;
            home.remember_url(&url);
            // At once, so that the first report has a verification to cite.
            crate::health::watch(&server.supervisor, home, Duration::ZERO);
            thread::spawn(move || end.send(server.serve(listener)));
            if !global.json {
                say!("Listening on {url}");
            }
            ended.recv()??;
        }
        Ok(Status::Done)
    }

    fn bind(&self) -> Result<TcpListener> {
        let Some(given) = &self.listen else {
            return match TcpListener::bind(DEFAULT_LISTEN) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
                bound => bound,
            }
            .context("cannot listen on 127.0.0.1; give another loopback address with --listen");
        };
        // No other name is looked up: it could not be trusted to stay on this machine.
        let is_loopback =
            given.starts_with("localhost:") || given.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_loopback());
        let addresses = is_loopback.then(|| given.to_socket_addrs().ok()).flatten().into_iter().flatten();
        let addresses: Vec<_> = addresses.filter(|it| it.ip().is_loopback()).collect();
        ensure!(
            !addresses.is_empty(),
            "{given:?} is not a loopback address with a port, and the demo lets any visitor sign in; \
             use one like --listen {DEFAULT_LISTEN}"
        );
        TcpListener::bind(&*addresses)
            .with_context(|| format!("cannot listen on {given}; give another port, or leave out --listen"))
    }
}

/// Holds a home, and removes it when dropped.
struct Temporary(tempfile::TempDir);

impl Temporary {
    const HOME: &str = "home";
    /// Removing a file waits on the disk, not on a core.
    const THREADS: usize = 16;
}

impl Drop for Temporary {
    fn drop(&mut self) {
        complain!("Removing {}…", self.0.path().display());
        crate::logs::close();
        // Out of the way first, or the server's upkeep makes the index anew while the rest is being removed.
        let _ = std::fs::rename(self.0.path().join(Self::HOME), self.0.path().join("removed"));
        let files: Vec<_> = walkdir::WalkDir::new(self.0.path()).into_iter().flatten().collect();
        thread::scope(|scope| {
            for share in files.chunks(files.len() / Self::THREADS + 1) {
                scope.spawn(|| share.iter().for_each(|file| drop(std::fs::remove_file(file.path()))));
            }
        });
    }
}

/// `--home`, but never `TICKMARK_HOME`, which names where real evidence goes.
fn named_home(global: &Global) -> Option<PathBuf> {
    global.home.clone().filter(|_| Cli::command().get_matches().value_source("home") == Some(ValueSource::CommandLine))
}

/// Set by Ctrl-C or SIGTERM, which would otherwise leave the temporary folder behind.
fn watch_for_stop(end: mpsc::Sender<Result<()>>) -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    let flag = stop.clone();
    tickmark_archive::runtime::shared()?.spawn(async move {
        stop_signal().await;
        flag.store(true, Ordering::Relaxed);
        tokio::time::sleep(STOP_WITHIN).await;
        end.send(Ok(()))
    });
    Ok(stop)
}
