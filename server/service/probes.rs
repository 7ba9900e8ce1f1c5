//! Asking the archive and the keys on a probe's behalf, so that the probe answers in time whether or not they do.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tickmark_audit::{Error, Library, Result, locked};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

/// Probes and scrapes are commonly given 5 s.
const WITHIN: Duration = Duration::from_secs(3);

type Outcome<T> = watch::Receiver<Option<Result<Arc<T>>>>;

/// Probes that come together share one look, so a service that hangs holds few threads however often it is probed.
pub struct Look<T> {
    library: Arc<Library>,
    look: fn(&Library) -> Result<T>,
    /// What is said if it takes too long.
    silent: Error,
    last: Mutex<Option<(Instant, Outcome<T>)>>,
}

impl<T: Send + Sync + 'static> Look<T> {
    pub fn at_archive(library: &Arc<Library>, look: fn(&Library) -> Result<T>) -> Self {
        Self::new(library, look, "the archive does not answer", if library.has_locks() { "S3" } else { "the disk" })
    }

    pub fn at_keys(library: &Arc<Library>, look: fn(&Library) -> Result<T>) -> Self {
        Self::new(library, look, "the keys cannot be used", "KMS")
    }

    fn new(library: &Arc<Library>, look: fn(&Library) -> Result<T>, what: &'static str, service: &str) -> Self {
        let silent = Error::unavailable(what, format!("{service} gave no answer within {} s", WITHIN.as_secs()));
        Self { library: library.clone(), look, silent, last: Mutex::default() }
    }

    fn under_way(&self) -> (Instant, Outcome<T>) {
        let mut last = locked(&self.last);
        last.take_if(|(due, outcome)| *due <= Instant::now() || outcome.borrow().is_some());
        let start = || {
            let ((sender, outcome), library, look) = (watch::channel(None), self.library.clone(), self.look);
            tokio::task::spawn_blocking(move || sender.send(Some(look(&library).map(Arc::new))).is_ok());
            (Instant::now() + WITHIN, outcome)
        };
        last.get_or_insert_with(start).clone()
    }

    pub async fn take(&self) -> Result<Arc<T>> {
        let (due, mut outcome) = self.under_way();
        let seen = timeout_at(due, outcome.wait_for(Option::is_some)).await.ok().and_then(|it| it.ok()?.clone());
        seen.unwrap_or_else(|| Err(self.silent.clone()))
    }
}
