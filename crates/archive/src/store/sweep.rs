//! Removing what a killed writer left in a folder's staging area.

use std::{fs, path::Path, time::Duration};

/// Far longer than any write. If a live writer's files go all the same, its call fails and nothing is half stored.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

/// What cannot be removed only takes up room, so this never fails.
pub(super) fn sweep(staging: &Path) {
    for item in fs::read_dir(staging).into_iter().flatten().flatten() {
        let age = item.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED_AFTER) && item.file_name().as_encoded_bytes().starts_with(b".tmp") {
            // All at once, or a writer that only stalled could move a half-emptied folder into place.
            let swept = item.path().with_extension("swept");
            let _ = fs::rename(item.path(), &swept)
                .and_then(|()| fs::remove_file(&swept).or_else(|_| fs::remove_dir_all(&swept)));
        }
    }
}
