//! A control's population. The browser draws it (`public/workbench/population.js`), and only the browser can say that
//! it is complete. The page gives the frame, and the server's totals until then.

mod csv;
mod index;
mod page;
pub mod routes;

pub use csv::population_csv;
pub(crate) use page::{ServerTotals, frozen};
