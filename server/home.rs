//! A home: `tickmark.toml`, and the embedded archive, keys and index beside it.

use std::{
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tickmark_archive::{
    Archive, Clock, Vault, aws,
    index::{Index, Snowflake, SnowflakeSettings, Sqlite},
    keys::{KeyFiles, Keychain, Keyring},
    stamp::Authority,
    store::{Folder, S3, S3Settings, Store, s3::Fallback},
    trail::TrailWriter,
    watch::Watch,
};
use tickmark_audit::{Library, Reader, Sources};
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    Digest, Invalid, LogName,
    catalog::Settings,
    time::{HOUR, parse_duration},
};

use crate::{commands::keys::FirstKeys, provider::Provider};

pub const CONFIG: &str = "tickmark.toml";
/// Where `serve` leaves its address, for links.
const LAST_URL: &str = "last-url";
pub const DEFAULT_LISTEN: &str = "127.0.0.1:8080";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub key_fingerprint: Digest,
    pub session_key: String,
    pub public_url: Option<String>,
    pub emitter_url: Option<String>,
    #[serde(default = "length::<{ 12 * HOUR }>")]
    pub session_limit: Length,
    #[serde(default = "length::<HOUR>")]
    pub session_idle_limit: Length,
    /// Whether every engagement needs one.
    #[serde(default)]
    pub second_approver: bool,
    stamps: Option<Authority>,
    #[serde(default)]
    pub doctor: crate::doctor::Settings,
    /// Without it, the archive is the folder `archive`.
    pub archive: Option<S3Settings>,
    #[serde(default)]
    pub health: crate::health::Config,
    #[serde(default)]
    pub limits: tickmark_app::http::Limits,
    #[serde(default)]
    pub oidc: Vec<Provider>,
    #[serde(default)]
    pub access: tickmark_tables::access::Watch,
    pub existing: Option<crate::existing::ExistingSettings>,
    /// In place of `index.db`.
    pub snowflake: Option<SnowflakeSettings>,
    #[serde(default)]
    pub sinks: tickmark_emitter::sinks::SinkSettings,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG);
        let text = fs::read_to_string(&path).map_err(|cause| {
            let next = match cause.kind() {
                ErrorKind::NotFound => "run `tickmark init` first, or name a home with --home or TICKMARK_HOME",
                ErrorKind::PermissionDenied => {
                    "it is private to another user, as it may hold secrets. Run as its owner, or give the home to this \
                     user (for the image, `chown -R 10001 HOME`); for Lambda, make the ZIP with `tickmark lambda --package`"
                }
                ErrorKind::InvalidData => "save it as UTF-8",
                _ => "check that --home or TICKMARK_HOME names the folder that holds it",
            };
            anyhow::Error::new(cause).context(format!("cannot read {}; {next}", path.display()))
        })?;
        toml::from_str(text.trim_start_matches('\u{feff}')).with_context(|| format!("{} is not valid", path.display()))
    }

    /// The other files that an emitter reads, as they are written here.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let key = self.snowflake.iter().flat_map(|it| &it.private_key_file);
        key.chain(self.stamps.iter().map(|it| &it.certificate))
    }
}

/// Seconds, written like `12h`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Length(pub i64);

impl TryFrom<String> for Length {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        parse_duration(&text).map(Self)
    }
}

fn length<const SECONDS: i64>() -> Length {
    Length(SECONDS)
}

pub struct Home {
    pub folder: PathBuf,
    pub config: Config,
    pub store: Arc<dyn Store>,
    /// The store again, if it is a bucket.
    pub bucket: Option<Arc<S3>>,
    pub keys: Arc<dyn Keyring>,
    pub index: Arc<dyn Index>,
    pub watch: Arc<Watch>,
}

impl Home {
    pub fn create(
        folder: &Path,
        archive: Option<&S3Settings>,
        first: FirstKeys,
        settings: &Settings,
        clock: Clock,
    ) -> Result<Self> {
        if let Some(taken) = [CONFIG, "archive", "keys", "index.db"].iter().find(|name| folder.join(name).exists()) {
            let taken = folder.join(taken);
            bail!("{} exists already, and nothing was changed; give another folder with --home", taken.display());
        }
        let cannot = || format!("cannot make a home in {}", folder.display());
        let bucket = archive.map(open_bucket).transpose()?;
        fs::create_dir_all(folder.join(if bucket.is_some() { "" } else { "archive" })).with_context(cannot)?;
        let keys = Arc::new(Keychain(KeyFiles::new(folder.join("keys"))));
        let session_key = first.session_key.map_or_else(|| keys.create_mac_key("sessions"), Ok)?;
        fs::create_dir_all(folder.join("keys")).with_context(cannot)?;
        withhold(folder, OF_GROUP | OF_OTHERS);
        fs::write(folder.join("keys/.gitignore"), "*\n").with_context(cannot)?;
        let store = store(folder, bucket);
        let fingerprint =
            Emitter::create_archive(store.clone(), keys, clock, settings, first.named).inspect_err(|_| {
                // Keys that surely signed nothing would only stand in the way of the next try.
                if matches!(store.get(&LogName::Catalog.entry_key(0), None), Ok(None)) {
                    let _ = ["keys", "archive"].map(|name| fs::remove_dir_all(folder.join(name)));
                }
            })?;
        Sqlite::new(folder.join("index.db")).reset()?;
        withhold(folder, OF_GROUP | OF_OTHERS);
        let mut text = format!(include_str!("tickmark.toml.in"), fingerprint = fingerprint, session_key = session_key);
        if let Some(archive) = archive {
            text += &format!("\n[archive]\n{}", toml::to_string(archive)?);
        }
        write_durably(&folder.join(CONFIG), text.as_bytes()).with_context(cannot)?;
        Self::open(folder)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let mut config = Config::read(folder)?;
        // An operator may share a home with a group, for a portal that runs as another user.
        withhold(folder, OF_OTHERS);
        let index = open_index(folder, &mut config);
        let bucket = config.archive.as_ref().map(open_bucket).transpose()?;
        let keys = Arc::new(Keychain(KeyFiles::new(folder.join("keys"))));
        let store = store(folder, bucket.clone());
        Ok(Self { watch: Watch::new(store.clone()), store, bucket, keys, index, folder: folder.into(), config })
    }

    pub fn archive(&self) -> Archive {
        self.archive_with(Fallback::Objects)
    }

    /// `fallback` says what may come from the replica, if the bucket has one and fails.
    pub fn archive_with(&self, fallback: Fallback) -> Archive {
        let reader = self.bucket.as_ref().map(|bucket| bucket.reader(fallback)).unwrap_or_else(|| self.store.clone());
        Archive::new(reader, self.keys.clone(), Clock::default(), self.config.key_fingerprint)
            .stamped_by(self.authority())
    }

    pub fn trail_writer(&self, label: &'static str) -> TrailWriter {
        TrailWriter::new(self.store.clone(), self.keys.clone(), Clock::default(), label)
    }

    /// Without an existing archive, which most commands do not open.
    pub fn sources(&self) -> Sources {
        Sources {
            archive: self.archive(),
            index: self.index.clone(),
            watch: self.watch.clone(),
            existing: None,
            locks: self.bucket.clone().map(|bucket| bucket as _),
            clock: Clock::default(),
            store: self.store.clone(),
            keys: self.keys.clone(),
        }
    }

    /// Of everything. `name` is who the trail says drew a sample.
    pub fn reader(&self, name: &str) -> Reader {
        Library::new(self.sources()).operator(name)
    }

    fn authority(&self) -> Option<Authority> {
        self.config.stamps.clone().map(|it| Authority { certificate: self.folder.join(it.certificate), ..it })
    }

    pub fn emitter(&self) -> Emitter {
        self.emitter_with(Clock::default())
    }

    pub fn emitter_with(&self, clock: Clock) -> Emitter {
        let vault = Vault::new(self.store.clone(), self.keys.clone(), clock, self.config.key_fingerprint)
            .watched_by(self.watch.clone())
            .stamped_by(self.authority());
        Emitter { vault, index: self.index.clone() }
    }

    /// Where people reach the portal: the setting, or else where `serve` last listened.
    pub fn portal_url(&self) -> String {
        let url = self.config.public_url.clone().or_else(|| fs::read_to_string(self.folder.join(LAST_URL)).ok());
        url.map_or_else(|| format!("http://{DEFAULT_LISTEN}"), |url| url.trim().trim_end_matches('/').into())
    }

    pub fn remember_url(&self, url: &str) {
        // A read-only home is fine: links then need `public_url`.
        let _ = fs::write(self.folder.join(LAST_URL), url);
    }
}

const OF_GROUP: u32 = 0o070;
const OF_OTHERS: u32 = 0o007;

/// Takes these permissions from all in a home that holds evidence, seeds or keys.
fn withhold(folder: &Path, permissions: u32) {
    for path in ["archive", "keys", "sinks", "index.db", "index.db-wal", "index.db-shm"].map(|name| folder.join(name)) {
        if let Some(mode) = path.metadata().ok().map(|it| it.permissions().mode()).filter(|it| it & permissions != 0) {
            // Only its owner can, and some file systems have no permissions.
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(mode & !permissions));
        }
    }
}

pub fn open_bucket(settings: &S3Settings) -> Result<Arc<S3>> {
    Ok(Arc::new(S3::new(aws::config()?, settings)?))
}

fn store(folder: &Path, bucket: Option<Arc<S3>>) -> Arc<dyn Store> {
    match bucket {
        Some(bucket) => bucket,
        None => Arc::new(Folder::new(folder.join("archive"))),
    }
}

/// Also makes the path of Snowflake's key relative to the home.
fn open_index(folder: &Path, config: &mut Config) -> Arc<dyn Index> {
    let Some(settings) = &mut config.snowflake else {
        return Arc::new(Sqlite::new(folder.join("index.db")).lingering());
    };
    settings.private_key_file = settings.private_key_file.take().map(|file| folder.join(file));
    settings.hang_note = Some(folder.join("snowflake-hangs"));
    Arc::new(Snowflake::new(settings))
}

/// The file is whole or absent, readable by its owner alone, and survives a power cut.
pub fn fill_durably<T>(path: &Path, fill: impl FnOnce(&fs::File) -> Result<T>) -> Result<T> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || -> Result<T> {
        let file = tempfile::NamedTempFile::new_in(folder)?;
        let filled = fill(file.as_file())?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|it| it.error)?;
        fs::File::open(folder)?.sync_all()?;
        Ok(filled)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    fill_durably(path, |mut file| Ok(file.write_all(bytes)?))
}
