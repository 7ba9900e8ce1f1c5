//! A typed struct for each page.

mod changes;
mod control;
mod engagements;
mod evidence;
mod existing;
mod follow_ups;
mod health;
mod home;
mod overview;
mod plain;
mod row_changes;
mod search;
mod trail;

pub use changes::ChangesPage;
pub use control::{ControlPage, RunCounts};
pub use engagements::EngagementsPage;
pub use evidence::EvidencePage;
pub use existing::{ExistingListPage, ExistingPage, Seen};
pub use follow_ups::{AnswerForm, FollowUpsPage};
pub use health::{HealthCheck, HealthPage, HealthRow};
pub use home::{HomePage, OwnedControl, Task};
pub use overview::{ControlRow, OverviewPage, PopulationSummary};
pub use plain::{LinkPage, PersonaCard, ProblemPage, SignInPage, SwitchPage, TrustPage};
pub use row_changes::RowChangesPage;
pub use search::{Hit, SearchPage};
pub use trail::TrailPage;
