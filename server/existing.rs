//! The `[existing]` table of `tickmark.toml`: an archive that another emitter wrote.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tickmark_archive::{
    aws,
    existing::{Database, DatedKey, Existing, ExistingIndex, Secret},
    index::snowflake::{Client, SnowflakeSettings},
    keys::Kms,
    store::{Folder, Reader, S3, S3Settings},
};
use tickmark_evidence::{
    Time,
    existing::{Serialization, read_time},
    time::{DAY, Window},
};

use crate::home::Home;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExistingSettings {
    /// `s3://BUCKET`, or a folder.
    archive: String,
    /// Of the bucket, where it is not the SDK's.
    region: Option<String>,
    sqlite: Option<PathBuf>,
    snowflake: Option<SnowflakeSettings>,
    table: Option<String>,
    keys: Vec<KeySettings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeySettings {
    alias: String,
    key: Option<String>,
    key_file: Option<String>,
    from: toml::Value,
    to: Option<toml::Value>,
    serialization: Serialization,
    hashed: bool,
}

/// The start of a day in UTC, written with or without quotes.
fn day(given: &toml::Value) -> Result<Time> {
    let text = given.as_str().map_or_else(|| given.to_string(), String::from);
    read_time(&format!("{text}T00:00:00Z")).with_context(|| format!("{text} is not a day; write it like 2025-01-31"))
}

impl KeySettings {
    fn open(&self, home: &Home) -> Result<DatedKey> {
        let end = self.to.as_ref().map(day).transpose()?.map_or(Time::MAX, |last| last.plus(DAY));
        let times = Window { start: day(&self.from)?, end };
        ensure!(times.start < times.end, "`to` is before `from`");
        let (name, secret) = match (&self.key, &self.key_file) {
            (Some(key), None) => {
                let is_permanent = key.starts_with("arn:") && key.contains(":key/");
                ensure!(
                    is_permanent,
                    "{key:?} is not a key's ARN, and an alias may have moved; write arn:aws:kms:…:key/…"
                );
                (key.as_str(), Secret::Kms(Arc::new(Kms::new(aws::config()?))))
            }
            // Auditors see the name, and an adoption seals it, so the server's folders are left out.
            (None, Some(file)) => {
                (file.rsplit(['/', '\\']).next().unwrap_or(file), Secret::File(home.folder.join(file)))
            }
            _ => bail!("give either `key` or `key_file`"),
        };
        let Self { serialization, hashed, .. } = *self;
        Ok(DatedKey { alias: self.alias.clone(), times, name: name.into(), secret, serialization, hashed })
    }
}

impl ExistingSettings {
    fn is_our_index(&self, home: &Home) -> bool {
        let file = |name: &Path| home.folder.join(name).canonicalize().ok();
        let is_our_file = self.sqlite.as_deref().and_then(file).is_some_and(|it| Some(it) == file("index.db".as_ref()));
        let name = |it: &SnowflakeSettings, table: &str| {
            let whole = match table.matches('.').count() {
                0 => format!("{}.{}.{table}", it.database, it.schema),
                1 => format!("{}.{table}", it.database),
                _ => table.into(),
            };
            format!("{}/{whole}", it.account).to_ascii_lowercase()
        };
        let table = self.table.as_deref().unwrap_or("audit.evidence_index");
        let both = self.snowflake.as_ref().zip(home.config.snowflake.as_ref());
        is_our_file || both.is_some_and(|(theirs, ours)| name(theirs, table) == name(ours, "evidence_index"))
    }

    fn open(&self, home: &Home) -> Result<Existing> {
        let store: Arc<dyn Reader> = if self.archive.contains("://") {
            Arc::new(S3::new(&aws::config_in(self.region.as_deref())?, &S3Settings::new(self.archive.parse()?))?)
        } else {
            let folder = home.folder.join(&self.archive);
            ensure!(folder.is_dir(), "{} is not a folder; name one, or s3://BUCKET", folder.display());
            Arc::new(Folder::new(folder))
        };
        let database = match (&self.sqlite, &self.snowflake) {
            (Some(file), None) => Database::Sqlite(home.folder.join(file)),
            (None, Some(settings)) => {
                let private_key_file = settings.private_key_file.as_ref().map(|file| home.folder.join(file));
                let client = Client::new(&SnowflakeSettings { private_key_file, ..settings.clone() });
                Database::Snowflake(Box::new(client.in_role(settings.read_role.as_ref())))
            }
            _ => bail!("name its index with either `sqlite` or [existing.snowflake]"),
        };
        ensure!(
            !self.is_our_index(home),
            "its index is Tickmark's own, which `reindex` empties; give Tickmark another"
        );
        let key = |(n, key): (usize, &KeySettings)| {
            key.open(home).with_context(|| format!("key {} of [[existing.keys]]", n + 1))
        };
        let keys = self.keys.iter().enumerate().map(key).collect::<Result<_>>()?;
        Ok(Existing { store, index: ExistingIndex::new(database, self.table.as_deref())?, keys })
    }
}

impl Home {
    /// Sends no request.
    pub fn existing(&self) -> Result<Option<Existing>> {
        let opened = self.config.existing.as_ref().map(|settings| settings.open(self));
        opened.transpose().context("[existing] in tickmark.toml is not valid")
    }
}
