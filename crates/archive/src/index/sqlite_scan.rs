//! Reads the embedded index from end to end, on all cores.

use rayon::prelude::*;
use rusqlite::{Connection, params_from_iter};

use super::{Cells, Selection, row::names, sqlite};
use crate::Result;

pub(super) fn scan(
    connect: &(dyn Fn() -> Result<Connection> + Sync),
    Selection { control, window }: Selection,
    visit: &(dyn Fn(&Cells) + Sync),
) -> Result<()> {
    let read = |condition: &str, mut values: Vec<String>| {
        let connection = connect()?;
        let mut sql = format!("SELECT {} FROM evidence_index WHERE {condition}", names());
        if let Some(window) = window {
            sql += " AND slot_time >= ? AND slot_time < ?";
            values.extend([window.start.to_string(), window.end.to_string()]);
        }
        let mut select = connection.prepare(&sql)?;
        let mut rows = select.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            visit(&std::array::from_fn(|column| sqlite::text(row, column)));
        }
        Ok(())
    };
    if let Some(control) = control {
        return read("control_id = ?", vec![control.to_string()]);
    }
    let sql = "SELECT max(coalesce(max(rowid), 0), 0) FROM evidence_index";
    let last: i64 = connect()?.query_row(sql, [], |row| row.get(0))?;
    let shares = rayon::current_num_threads().min(8) as i64;
    (0..shares).into_par_iter().try_for_each(|share| {
        // The outer shares are open-ended, as anyone may have chosen a row's number.
        let from = if share == 0 { i64::MIN } else { last / shares * share + 1 };
        let to = if share + 1 == shares { i64::MAX } else { last / shares * (share + 1) };
        read(&format!("rowid BETWEEN {from} AND {to}"), Vec::new())
    })
}
