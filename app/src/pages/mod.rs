//! A typed struct for each page.

mod changes;
mod control;
mod engagements;
mod evidence;
mod overview;
mod plain;
mod search;

pub use changes::ChangesPage;
pub use control::ControlPage;
pub use engagements::EngagementsPage;
pub use evidence::EvidencePage;
pub use overview::{ControlRow, OverviewPage, RunCounts};
pub use plain::{LinkPage, PersonaCard, ProblemPage, SignInPage, SwitchPage, TrustPage};
pub use search::{Hit, SearchPage};
