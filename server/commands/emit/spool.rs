//! Where submissions wait: a folder for each server, and in it `SECOND-MARK.submission`.

use std::{
    fs,
    io::{self, BufReader},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tickmark_archive::Clock;
use tickmark_evidence::Digest;
use ureq::http::Uri;

use super::multipart::Body;
use crate::home::fill_durably;

const ENDING: &str = "submission";
const CHUNK_BYTES: usize = 256 << 10;
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// The part of a request that carries the mark of a submission which another token made.
pub const SPOOLED_BY: &str = "spooled_by";

/// Shows the server which token made a submission. It gives nobody the token, and fits no other submission.
pub fn maker_mark(secret_sha256: Digest, boundary: &str) -> String {
    Digest::of(format!("spooled\n{secret_sha256}\n{boundary}")).to_string()
}

pub struct Address {
    /// As typed, with its scheme in lower case and no slash at its end.
    pub url: String,
    /// The same for each spelling.
    name: String,
    /// The names that the first release gave the folders of its usual spellings.
    former_folders: Vec<String>,
}

impl Address {
    pub fn parse(typed: &str) -> Result<Self> {
        let typed = typed.trim().trim_end_matches('/');
        let uri: Uri = typed.parse().unwrap_or_default();
        let scheme = uri.scheme_str().map(str::to_ascii_lowercase).filter(|it| ["http", "https"].contains(&&**it));
        let (scheme, host) =
            scheme.zip(uri.host()).context("--server needs a URL, like https://evidence.example.com")?;
        let (host, path) = (host.trim_end_matches('.').to_ascii_lowercase(), uri.path().trim_end_matches('/'));
        let hosts = if LOOPBACK.contains(&&*host) { LOOPBACK.to_vec() } else { vec![&*host] };
        let ports = match uri.port_u16().filter(|port| ![80, 443].contains(port)) {
            Some(port) => vec![format!(":{port}")],
            None => ["", ":80", ":443"].map(String::from).into(),
        };
        let places: Vec<_> =
            hosts.iter().flat_map(|host| ports.iter().map(move |port| format!("{host}{port}{path}"))).collect();
        let spellings = places.iter().flat_map(|place| ["http", "https"].map(|scheme| format!("{scheme}://{place}")));
        Ok(Self {
            url: format!("{scheme}{}", &typed[scheme.len()..]),
            former_folders: spellings.chain([typed.into()]).map(|it| Digest::of(it).short()).collect(),
            name: places[0].clone(),
        })
    }
}

pub struct Spool {
    root: PathBuf,
    /// This server's. New submissions go in the first.
    folders: Vec<PathBuf>,
    token: Digest,
}

pub struct Waiting {
    pub path: PathBuf,
    pub mark: String,
    /// By its folder. Nothing may go to another server than it was meant for.
    pub is_for_server: bool,
}

impl Spool {
    pub fn open(root: Option<PathBuf>, server: &Address, token: &str) -> Result<Self> {
        let state = std::env::var_os("XDG_STATE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let root =
            root.or_else(|| Some(state?.join("tickmark/spool"))).context("there is no spool; name one with --spool")?;
        let readable = server.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
        let own = root.join(format!("{readable:.100}-{}", Digest::of(&server.name).short()));
        let made = fs::DirBuilder::new().recursive(true).mode(0o770).create(&own);
        made.with_context(|| format!("cannot make the spool {}", own.display()))?;
        let folders = [own].into_iter().chain(server.former_folders.iter().map(|name| root.join(name))).collect();
        Ok(Self { root, folders, token: Digest::of(token) })
    }

    pub fn folder(&self) -> &Path {
        &self.folders[0]
    }

    pub fn mark(&self, boundary: &str) -> String {
        maker_mark(self.token, boundary)
    }

    /// `None` if it cannot be written.
    pub fn put(&self, body: &Body) -> Option<PathBuf> {
        let mark = self.mark(&body.boundary);
        let path = self.folder().join(format!("{}-{mark}.{ENDING}", Clock::default().now().second()));
        let mut from = BufReader::with_capacity(CHUNK_BYTES, body.open());
        fill_durably(&path, |mut file| Ok(io::copy(&mut from, &mut file)?)).ok().map(|_| path)
    }

    /// Every server's, oldest first.
    pub fn waiting(&self) -> Result<Vec<Waiting>> {
        let unreadable = || format!("cannot read the spool {}", self.folder().display());
        fs::read_dir(self.folder()).with_context(unreadable)?;
        let found = walkdir::WalkDir::new(&self.root).min_depth(2).max_depth(2).into_iter().flatten();
        let mut paths: Vec<_> =
            found.map(|it| it.into_path()).filter(|it| it.extension().is_some_and(|it| it == ENDING)).collect();
        // Batches of row changes must arrive in order, and a name tells only the second.
        paths.sort_by_cached_key(|path| (fs::metadata(path).and_then(|it| it.modified()).ok(), path.clone()));
        let waiting = |path: PathBuf| Waiting {
            mark: path.file_stem().unwrap_or_default().to_string_lossy().rsplit('-').next().unwrap_or_default().into(),
            is_for_server: self.folders.iter().any(|folder| path.parent() == Some(folder)),
            path,
        };
        Ok(paths.into_iter().map(waiting).collect())
    }
}
