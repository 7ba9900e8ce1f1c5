//! The messages that a sink has not taken, set aside so that later ones can pass. Each is a file.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

/// Only the holder of the sink's cursor may have one.
pub struct Kept {
    folder: PathBuf,
    /// By number, oldest first: whether it waits, or was reported as passed over.
    all: BTreeMap<u64, bool>,
    /// The next message's number.
    pub next: u64,
}

impl Kept {
    pub fn open(folder: &Path, sink: &str) -> io::Result<Self> {
        let (folder, mut all) = (folder.join(format!("{sink}.kept")), BTreeMap::new());
        let files = match fs::read_dir(&folder) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            files => Some(files?),
        };
        for file in files.into_iter().flatten() {
            let name = file?.file_name();
            if let Some((number, kind @ ("waits.json" | "refused.json"))) = name.to_string_lossy().split_once('.')
                && let Ok(number) = number.parse::<u32>()
            {
                all.insert(number.into(), kind == "waits.json");
            }
        }
        Ok(Self { next: all.last_key_value().map_or(0, |(last, _)| last + 1), folder, all })
    }

    pub fn all(&self) -> Vec<(u64, bool)> {
        self.all.clone().into_iter().collect()
    }

    pub fn waiting(&self) -> u64 {
        self.all.values().filter(|waits| **waits).count() as u64
    }

    fn path(&self, number: u64) -> PathBuf {
        let kind = if self.all.get(&number) == Some(&true) { "waits" } else { "refused" };
        self.folder.join(format!("{number:09}.{kind}.json"))
    }

    /// Durable when this returns, as the cursor then moves past it.
    pub fn add(&mut self, what: &str, message: &impl Serialize, waits: bool) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let draft = self.folder.join("new");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&(what, message))?)?;
        file.sync_all()?;
        self.all.insert(self.next, waits);
        fs::rename(draft, self.path(self.next))?;
        self.next += 1;
        File::open(&self.folder)?.sync_all()
    }

    /// What it is, and the message. `None` if the file is damaged.
    pub fn read<T: DeserializeOwned>(&self, number: u64) -> io::Result<Option<(String, T)>> {
        Ok(serde_json::from_slice(&fs::read(self.path(number))?).ok())
    }

    pub fn remove(&mut self, number: u64) -> io::Result<()> {
        fs::remove_file(self.path(number))?;
        self.all.remove(&number);
        Ok(())
    }
}
