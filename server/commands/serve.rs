//! `serve`.

use std::{
    env,
    io::ErrorKind,
    net::TcpListener,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::keys::warn_if_overdue;
use crate::{
    Status,
    cli::Global,
    home::{DEFAULT_LISTEN, Home},
    service::Server,
};

#[derive(Args)]
pub struct Serve {
    /// The address and port; port 0 picks a free one
    #[arg(long, default_value = DEFAULT_LISTEN, value_name = "ADDR")]
    listen: String,
    /// Serve only the read-only portal, or only the emitter
    #[arg(long)]
    only: Option<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    Portal,
    Emitter,
}

fn is_read_only(folder: &Path) -> bool {
    let tried = tempfile::tempfile_in(folder).map_err(|cause| cause.kind());
    matches!(tried, Err(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem))
}

/// Says at the start what a container's mounts would make fail later.
fn check_places(home: &Home, only: Option<Part>) -> Result<()> {
    let (next, scratch) = ("let this user write there, and mount the home without :ro", env::temp_dir());
    let or_above = |folder: PathBuf| folder.ancestors().find(|it| it.exists()).unwrap_or(&folder).to_owned();
    let (trails, sinks) = (or_above(home.folder.join("archive/_trail")), super::sinks::of(home));
    ensure!(
        home.bucket.is_some() || !is_read_only(&trails),
        "cannot write in {}, and nothing is shown without its trail; {next}",
        trails.display()
    );
    ensure!(
        only == Some(Part::Portal) || sinks.is_empty() || !is_read_only(&or_above(sinks.folder.clone())),
        "cannot write in {}, and no alert is sent without it; {next}",
        sinks.folder.display()
    );
    if home.index.file().is_some() && is_read_only(&home.folder) {
        complain!("warning: cannot write index.db in {}, so searches fail; {next}", home.folder.display());
    }
    if is_read_only(&scratch) {
        let scratch = scratch.display();
        complain!("warning: cannot write in {scratch}, so bundles and uploads fail; add --tmpfs /tmp, or set TMPDIR");
    }
    Ok(())
}

impl Serve {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        check_places(&home, self.only)?;
        let server = Server::new(&home, self.only, None)?;
        let cannot = || format!("cannot listen on {}; choose another with --listen, like 127.0.0.1:8081", self.listen);
        let listener = TcpListener::bind(&self.listen).with_context(cannot)?;
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() && !home.portal_url().starts_with("https://") {
            complain!(
                "warning: browsers verify only over https; put a TLS proxy in front, and set public_url in tickmark.toml"
            );
        }
        if self.only != Some(Part::Emitter) {
            home.remember_url(&format!("http://{address}"));
        }
        let archive = home.archive();
        warn_if_overdue(&archive);
        let day = Duration::from_hours(24);
        server.supervisor.repeat("key age", day, day, move || {
            if archive.catalog().is_ok() {
                warn_if_overdue(&archive);
            }
        });
        say!("Listening on http://{address}");
        if self.only != Some(Part::Portal) {
            for (name, round) in super::sinks::of(&home).rounds(home.watch.clone()) {
                server.supervisor.repeat(name, Duration::ZERO, Duration::ZERO, round);
            }
            let start_after = Duration::from_secs(home.config.health.start_after.0.unsigned_abs());
            crate::health::watch(&server.supervisor, home, start_after);
        }
        server.serve(listener)?;
        Ok(Status::Done)
    }
}
