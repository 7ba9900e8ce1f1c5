//! An authority's time stamps on the catalog's checkpoints.

use tickmark_archive::stamp::Stamp;
use tickmark_evidence::{Time, checkpoint::Checkpoint, merkle::Head, verdict::Doubt};

use crate::{Error, Reader, Result};

pub struct StampNote {
    /// Of the stamped checkpoint.
    pub size: u64,
    /// The time and the authority's name; `None` if the checkpoint has no stamp.
    pub checked: Option<Result<(Time, String), Doubt>>,
}

impl Reader {
    /// On the checkpoint at `head`, or else the newest stamp. `None` where the company has none made.
    pub fn stamp_note(&self, head: Option<Head>) -> Result<Option<StampNote>> {
        let archive = &self.library.archive;
        let catalog = archive.catalog()?;
        let stamp = match head {
            Some(head) => catalog.stamp_of(head)?,
            None => catalog.stamps()?.pop().map(|stamp| stamp.body),
        };
        let check = |stamp: &Stamp| archive.check_stamp(&catalog, stamp).map(|it| (it.time, it.authority));
        Ok(match stamp {
            Some(stamp) => Some(StampNote { size: stamp.checkpoint.head.size, checked: Some(check(&stamp)) }),
            None => head.filter(|_| archive.authority.is_some()).map(|it| StampNote { size: it.size, checked: None }),
        })
    }

    fn stamp(&self, size: u64) -> Result<Stamp> {
        let mut stamps = self.library.archive.catalog()?.stamps()?.into_iter().map(|it| it.body);
        stamps.find(|it| it.checkpoint.head.size == size).ok_or(Error::NotFound)
    }

    pub fn stamped_checkpoint(&self, size: u64) -> Result<Checkpoint> {
        Ok(self.stamp(size)?.checkpoint)
    }

    /// The authority's RFC 3161 reply.
    pub fn stamp_token(&self, size: u64) -> Result<Vec<u8>> {
        Ok(self.library.archive.get_sealed(&self.stamp(size)?.token)?)
    }
}
