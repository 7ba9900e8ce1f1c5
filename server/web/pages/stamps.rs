//! The stamps on the catalog's checkpoints, as pages show them and as files.

use tickmark_app::StampNote;
use tickmark_archive::{Archive, stamp::Stamp};
use tickmark_evidence::merkle::Head;

use crate::web::{Call, Problem, Reply, Result};

/// On the checkpoint at `head`, or else the newest stamp. `None` where the company has none made.
pub fn note(archive: &Archive, head: Option<Head>) -> Result<Option<StampNote>> {
    let catalog = archive.catalog()?;
    let stamp = match head {
        Some(head) => catalog.stamp_of(head)?,
        None => catalog.stamps()?.pop().map(|stamp| stamp.body),
    };
    let check = |stamp: &Stamp| archive.check_stamp(&catalog, stamp).map(|it| (it.time, it.authority));
    Ok(match stamp {
        Some(stamp) => Some(StampNote { size: stamp.checkpoint.head.size, checked: Some(check(&stamp)) }),
        None => head.filter(|_| archive.authority.is_some()).map(|head| StampNote { size: head.size, checked: None }),
    })
}

fn named(call: &Call) -> Result<Stamp> {
    let (size, stamps) = (call.request.number("size")?, call.portal.archive.catalog()?.stamps()?);
    stamps.into_iter().map(|it| it.body).find(|it| Some(it.checkpoint.head.size) == size).ok_or_else(Problem::not_found)
}

pub fn token(call: &Call) -> Result<Reply> {
    let Stamp { checkpoint, token, .. } = named(call)?;
    Ok(Reply::download(&format!("catalog-{}.tsr", checkpoint.head.size), call.portal.archive.get_sealed(&token)?))
}

pub fn checkpoint(call: &Call) -> Result<Reply> {
    let checkpoint = named(call)?.checkpoint;
    Ok(Reply::download(&format!("catalog-{}.txt", checkpoint.head.size), checkpoint.to_string()))
}
