//! Sums of the index's rows, run by run. One pass over the index then spares a look-up for each record.
//!
//! A row counts as its hash under a key that this process drew, so nobody can make other rows add up to the same.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Mutex,
};

use crate::{
    index::{Cells, Column},
    locked,
};

#[derive(Default)]
pub(super) struct Tally {
    hasher: RandomState,
    /// By [`Tally::run_of`]. A run leaves when it is settled.
    sums: Mutex<HashMap<u64, u64>>,
}

impl Tally {
    fn run_of(&self, row: &Cells) -> u64 {
        self.hasher.hash_one((&row[Column::control_id as usize], &row[Column::entry_index as usize]))
    }

    pub fn value_of(&self, row: &Cells) -> u64 {
        // Neither mark occurs in UTF-8. One long write is hashed much faster than many short ones.
        let mut bytes = Vec::with_capacity(1024);
        for cell in row {
            bytes.extend_from_slice(cell.as_deref().map_or(&[0xfe], str::as_bytes));
            bytes.push(0xff);
        }
        self.hasher.hash_one(bytes)
    }

    pub fn add(&self, row: &Cells) {
        let (run, value) = (self.run_of(row), self.value_of(row));
        locked(&self.sums).entry(run).and_modify(|sum| *sum = sum.wrapping_add(value)).or_insert(value);
    }

    /// Whether the index's rows of this row's run add up to `sum`, and so are the expected ones and no others.
    pub fn settle(&self, row: &Cells, sum: u64) -> bool {
        let (run, mut sums) = (self.run_of(row), locked(&self.sums));
        sums.get(&run) == Some(&sum) && sums.remove(&run).is_some()
    }

    pub fn is_open(&self, row: &Cells) -> bool {
        locked(&self.sums).contains_key(&self.run_of(row))
    }

    pub fn is_settled(&self) -> bool {
        locked(&self.sums).is_empty()
    }
}
