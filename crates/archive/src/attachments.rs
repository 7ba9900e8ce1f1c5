//! Reading attachments, which may be too large to hold.

use std::io::Cursor;

use tickmark_evidence::{
    Digest,
    entry::Sealed,
    run::{Attachment, Run},
};

use crate::{
    Archive, Error, Result,
    store::{HELD_BYTES, Stream, content::Checked},
};

fn not_sealed(file: &Attachment) -> String {
    format!("{} is missing or is not what was sealed", file.object.key)
}

impl Archive {
    /// Of the bytes that the store holds now. `None` if it holds none.
    pub fn attachment_digest(&self, file: &Attachment) -> Result<Option<Digest>> {
        if file.size <= HELD_BYTES {
            return Ok(self.get(&file.object)?.map(Digest::of));
        }
        self.store.digest((&file.object).into())
    }

    /// Fails unless it is as sealed. `run` names it, unless a follow-up does.
    ///
    /// A page cannot wait for a gigabyte, so for a large one the store's own checksum of the sealed version will do.
    pub fn check_attachment(&self, run: Option<&Sealed<Run>>, file: &Attachment) -> Result<()> {
        let version = file.object.version.as_ref().filter(|_| file.size > HELD_BYTES);
        if version.and_then(|it| self.store.checksum(&file.object.key, it).ok()?) == Some(file.object.sha256) {
            return Ok(());
        }
        match (self.attachment_digest(file)?, run) {
            (Some(found), _) if found == file.object.sha256 => Ok(()),
            (None, Some(run)) if let Some(until) = self.expiry(run)? => Err(Error::Expired(until)),
            _ => Err(Error::Damaged(not_sealed(file))),
        }
    }

    /// Its bytes, once they are checked. Should they change after that, reading fails before their end.
    pub fn open_attachment(&self, run: Option<&Sealed<Run>>, file: &Attachment) -> Result<Stream> {
        if file.size <= HELD_BYTES {
            let bytes = run.map_or_else(|| self.get_sealed(&file.object), |run| self.get_of_run(run, &file.object))?;
            return Ok(Box::new(Cursor::new(bytes)));
        }
        self.check_attachment(run, file)?;
        let stream = self.store.stream((&file.object).into())?.ok_or_else(|| Error::Damaged(not_sealed(file)))?;
        Ok(Box::new(Checked::new(stream, file.size, file.object.sha256, not_sealed(file))))
    }
}
