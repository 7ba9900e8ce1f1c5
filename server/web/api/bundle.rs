//! A sample's bundle.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek},
};

use axum::body::Body;
use tickmark_archive::Error;
use tickmark_evidence::Invalid;

use crate::{
    bundle::{self, Export},
    web::{Call, Problem, Reply, Result},
};

const CHUNK_BYTES: u64 = 256 << 10;

/// It is whole before its first byte leaves, and its length is announced, so a client can tell a cut download.
pub fn get(call: &Call) -> Result<Reply> {
    let (control, sample) = call.named_sample()?;
    let export = Export {
        archive: &call.portal.archive,
        view: &control.view,
        allowed: control.allowed,
        sample: &sample,
        standing: call.standing(&sample)?,
        proven: call.populations_of(&control, &sample)?,
        made_at: call.portal.clock.now(),
    };
    let build = || -> anyhow::Result<_> {
        // It has no name, so not even a crash leaves it behind.
        let mut file = tempfile::tempfile()?;
        bundle::write(export, BufWriter::new(&file))?;
        file.rewind()?;
        Ok((file.metadata()?.len(), file))
    };
    let (length, file) = build().map_err(|error| match error.downcast::<Invalid>() {
        Ok(invalid) => invalid.into(),
        Err(error) => match error.downcast_ref() {
            Some(Error::Archived(key)) => Error::Archived(key.clone()).into(),
            _ => Problem::unavailable("the bundle could not be made", error),
        },
    })?;
    Ok(Reply::download(&bundle::file_name(&sample), stream(file)).header("content-length", length.to_string()))
}

fn stream(file: File) -> Body {
    Body::from_stream(futures_util::stream::try_unfold(file, |file| async {
        let read = move || -> io::Result<_> {
            let mut chunk = Vec::new();
            (&file).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            Ok((!chunk.is_empty()).then_some((chunk, file)))
        };
        tokio::task::spawn_blocking(read).await?
    }))
}
