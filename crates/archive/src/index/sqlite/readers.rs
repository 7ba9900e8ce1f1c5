//! The connections that searches share while they keep coming. Opening one, with its cold cache, costs several searches.

use std::{
    fs,
    path::Path,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use rusqlite::Connection;

use super::search::Searcher;
use crate::{Result, locked};

/// More searches than this wait their turn. Each connection caches 2 MB.
const CONNECTIONS: usize = 8;
/// So short that an idle server holds nothing open, and the file alone is then the whole index.
const LINGER: Duration = Duration::from_millis(100);

struct Kept {
    searcher: Searcher,
    /// The file's time and length. SQLite does not notice when it is deleted or written over.
    file: Option<(SystemTime, u64)>,
    used: Instant,
}

type Place = Mutex<Option<Kept>>;

#[derive(Default)]
pub struct Readers {
    places: [Arc<Place>; CONNECTIONS],
    turn: AtomicUsize,
}

impl Readers {
    pub fn with<T>(
        &self,
        path: &Path,
        connect: impl FnOnce() -> Result<Connection>,
        work: impl FnOnce(&mut Searcher) -> Result<T>,
    ) -> Result<T> {
        let free = self.places.iter().find_map(|place| Some((place, place.try_lock().ok()?)));
        let (place, mut held) = free.unwrap_or_else(|| {
            let place = &self.places[self.turn.fetch_add(1, Relaxed) % CONNECTIONS];
            (place, locked(place))
        });
        let file = fs::metadata(path).ok().and_then(|it| Some((it.modified().ok()?, it.len())));
        let is_watched = held.is_some();
        let mut searcher = match held.take().filter(|kept| file.is_some() && kept.file == file) {
            Some(kept) => kept.searcher,
            None => Searcher::new(connect()?)?,
        };
        let found = work(&mut searcher)?;
        let place = Arc::downgrade(place);
        if is_watched || thread::Builder::new().spawn(move || close_when_idle(&place)).is_ok() {
            *held = Some(Kept { searcher, file, used: Instant::now() });
        }
        Ok(found)
    }
}

fn close_when_idle(place: &Weak<Place>) {
    loop {
        thread::sleep(LINGER);
        let Some(place) = place.upgrade() else { return };
        let mut held = locked(&place);
        held.take_if(|kept| kept.used.elapsed() >= LINGER);
        if held.is_none() {
            return;
        }
    }
}
