//! In place of SQLite, whose file cannot be written in a Lambda's package.

use std::collections::HashMap;

use tickmark_archive::{
    Error, Result,
    index::{Cells, Index, Query, Row, Selection},
};
use tickmark_evidence::{ControlId, time::Window};

pub struct NoIndex;

fn absent<T>() -> Result<T> {
    Err(Error::Index("a Lambda keeps none unless Snowflake is set up".into()))
}

impl Index for NoIndex {
    /// Never behind, so that no log is read for it.
    fn cursor(&self, _: &ControlId) -> Result<u64> {
        Ok(u64::MAX)
    }

    fn add(&self, _: &ControlId, _: &[Row], _: u64, _: u64) -> Result<()> {
        absent()
    }

    fn search(&self, _: &Query) -> Result<Vec<Row>> {
        absent()
    }

    fn get(&self, _: &[&str]) -> Result<Vec<Option<Row>>> {
        absent()
    }

    fn counts(&self, _: &ControlId, _: Window) -> Result<HashMap<u64, u64>> {
        absent()
    }

    fn scan(&self, _: Selection, _: &(dyn Fn(&Cells) + Sync)) -> Result<()> {
        absent()
    }

    fn reset(&self) -> Result<()> {
        absent()
    }
}
