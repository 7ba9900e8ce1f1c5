//! The connections that searches or runs share while they keep coming. Opening and closing one costs several of either.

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

use crate::{Result, locked};

/// More callers than this wait their turn. Each connection caches 2 MB.
const CONNECTIONS: usize = 8;
/// So short that an idle server holds nothing open, and the file alone is then the whole index.
const LINGER: Duration = Duration::from_millis(100);

struct Kept<C> {
    connection: C,
    /// The file's time and length. SQLite does not notice when it is deleted or written over.
    file: Option<(SystemTime, u64)>,
    used: Instant,
}

type Place<C> = Mutex<Option<Kept<C>>>;

pub struct Pool<C> {
    places: [Arc<Place<C>>; CONNECTIONS],
    turn: AtomicUsize,
}

impl<C: Send + 'static> Pool<C> {
    pub fn new() -> Self {
        Self { places: Default::default(), turn: AtomicUsize::new(0) }
    }

    pub fn with<T>(
        &self,
        path: &Path,
        connect: impl FnOnce() -> Result<C>,
        work: impl FnOnce(&mut C) -> Result<T>,
    ) -> Result<T> {
        let free = self.places.iter().find_map(|place| Some((place, place.try_lock().ok()?)));
        let (place, mut held) = free.unwrap_or_else(|| {
            let place = &self.places[self.turn.fetch_add(1, Relaxed) % CONNECTIONS];
            (place, locked(place))
        });
        let file = fs::metadata(path).ok().and_then(|it| Some((it.modified().ok()?, it.len())));
        let is_watched = held.is_some();
        let mut connection = match held.take().filter(|kept| file.is_some() && kept.file == file) {
            Some(kept) => kept.connection,
            None => connect()?,
        };
        let found = work(&mut connection)?;
        let place = Arc::downgrade(place);
        if is_watched || thread::Builder::new().spawn(move || close_when_idle(&place)).is_ok() {
            *held = Some(Kept { connection, file, used: Instant::now() });
        }
        Ok(found)
    }
}

fn close_when_idle<C>(place: &Weak<Place<C>>) {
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
