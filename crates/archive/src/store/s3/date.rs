//! S3's own clock, which every answer tells in its `Date` header.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use aws_sdk_s3::{
    config::{ConfigBag, Intercept, RuntimeComponents, interceptors::BeforeDeserializationInterceptorContextRef},
    error::BoxError,
};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use tickmark_evidence::layout;

use super::{S3, failed, fault::storage, run};
use crate::{Result, locked};

/// Small beside the difference of clocks that is allowed.
const RECENT: Duration = Duration::from_secs(30);

/// The date of the last answer, and when it came. A writer has just read its log, so this spares it a request.
#[derive(Debug, Clone, Default)]
pub(super) struct LastDate(Arc<Mutex<Option<(Timestamp, Instant)>>>);

impl LastDate {
    fn since(&self, since: Instant) -> Option<Timestamp> {
        locked(&self.0).filter(|(_, came)| since <= *came).map(|(date, _)| date)
    }

    pub fn recent(&self) -> Option<Timestamp> {
        self.since(Instant::now().checked_sub(RECENT)?)
    }
}

impl Intercept for LastDate {
    fn name(&self) -> &'static str {
        "LastDate"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let header = context.response().headers().get("date");
        if let Some(date) = header.and_then(|text| DateTimeParser::new().parse_timestamp(text).ok()) {
            *locked(&self.0) = Some((date, Instant::now()));
        }
        Ok(())
    }
}

impl S3 {
    /// S3's time, cut to the second.
    pub fn date(&self) -> Result<Timestamp> {
        let (key, asked) = (format!("{}no-such-object", layout::LOGS), Instant::now());
        let request = self.client.get_object().bucket(&self.bucket).key(&key);
        let refusal = run(&key, async { Ok(request.send().await) })?.err();
        let untold = || refusal.map_or_else(|| storage(&key, "S3 told no time"), |error| failed(&key, &error));
        self.last_date.since(asked).ok_or_else(untold)
    }
}
