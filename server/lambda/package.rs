//! The ZIP that Lambda unpacks. Its user owns nothing there, so all may read each file in it, but only we the ZIP.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    Status,
    cli::Global,
    home::{CONFIG, Config, fill_durably},
};

/// The settings, and each file that they need, by its path in the home.
fn files(home: &Path) -> Result<Vec<PathBuf>> {
    let config = Config::read(home)?;
    ensure!(
        config.archive.is_some(),
        "a Lambda cannot write to a folder; use a home made by `init --archive s3://BUCKET`"
    );
    let mut files = vec![PathBuf::from(CONFIG)];
    for file in config.files() {
        ensure!(
            file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
            "{CONFIG} names {}, which a Lambda would not have; put it in the home, and name it by its path from there",
            file.display()
        );
        files.push(file.components().filter(|part| *part != Component::CurDir).collect());
    }
    if home.join("keys").exists() {
        for entry in fs::read_dir(home.join("keys")).context("cannot read the home's folder keys")? {
            files.extend(
                Some(Path::new("keys").join(entry?.file_name())).filter(|it| it.extension() == Some("key".as_ref())),
            );
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

pub fn write(global: &Global, binary: &Path, output: &Path) -> Result<Status> {
    let home = global.folder();
    let files = files(&home)?;
    let parts = files.iter().map(|file| (file.to_string_lossy(), home.join(file), 0o644));
    let parts: Vec<_> = [("bootstrap".into(), binary.to_owned(), 0o755)].into_iter().chain(parts).collect();
    fill_durably(output, |file| {
        let mut zip = ZipWriter::new(file);
        // A folder that the ZIP does not list may be unpacked as its owner's alone.
        let folders = files.iter().flat_map(|file| file.ancestors().skip(1)).filter(|it| *it != Path::new(""));
        for folder in BTreeSet::from_iter(folders) {
            zip.add_directory(folder.to_string_lossy(), SimpleFileOptions::default().unix_permissions(0o755))?;
        }
        for (name, path, mode) in &parts {
            zip.start_file(&**name, SimpleFileOptions::default().unix_permissions(*mode))?;
            let mut part = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            io::copy(&mut part, &mut zip)?;
        }
        Ok(zip.finish().map(drop)?)
    })?;
    let names: Vec<_> = parts.iter().map(|(name, ..)| &**name).collect();
    global.report(&json!({ "output": output, "files": names }), || {
        say!("Wrote {}, with {}.", output.display(), names.join(", "));
        say!("Keep it as private as the home. Next: set lambda_zip to it in the Terraform.");
    })
}
