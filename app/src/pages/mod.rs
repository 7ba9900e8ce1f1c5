//! A typed struct for each page.

mod changes;
mod control;
mod evidence;
mod overview;
mod plain;
mod search;

pub use changes::ChangesPage;
pub use control::ControlPage;
pub use evidence::EvidencePage;
pub use overview::{ControlRow, OverviewPage, RunCounts};
pub use plain::{LinkPage, PersonaCard, ProblemPage, SignInPage, TrustPage};
pub use search::{Hit, SearchPage};
