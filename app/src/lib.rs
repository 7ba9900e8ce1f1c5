//! Tickmark's pages and documents: data in, HTML out, no I/O. Each feature has a folder.

// The type of a page is as deep as its markup.
#![recursion_limit = "512"]

mod address;
mod changes;
mod components;
mod controls;
mod engagements;
mod evidence;
mod existing;
mod follow_ups;
mod health;
mod home;
pub mod item;
pub mod lineage;
pub mod pack;
mod population;
pub mod report;
mod row_changes;
mod sample;
mod search;
pub mod sheets;
mod sign_in;
mod sizes;
mod text;
mod trail;
mod trust;
pub mod workpaper;

pub use address::Address;
pub use changes::ChangesPage;
pub use components::{ControlHeading, Frame, GOVERNANCE, Page, PeriodChoice, ProblemPage, StampNote};
pub use controls::{ControlPage, ControlRow, OverviewPage, PopulationSummary, RunCounts};
pub use engagements::EngagementsPage;
pub use evidence::{EvidencePage, facts};
pub use existing::{ExistingListPage, ExistingPage, Seen};
pub use follow_ups::{AnswerForm, FollowUpsPage, IncidentRow, incident::INCIDENTS_ON_A_PAGE};
pub use health::{HealthCheck, HealthPage, HealthRow};
pub use home::{HomePage, OwnedControl, Task};
pub use population::{IndexTotals, PopulationPage, Show, population_csv};
pub use row_changes::RowChangesPage;
pub use sample::{DrawForm, SamplesPage, WorksheetPage};
pub use search::{Hit, SearchPage};
pub use sign_in::{LinkPage, PersonaCard, SignInPage, SwitchPage};
pub use sizes::SizeRow;
pub use text::{count, is_unsafe, number, plain_text, tally};
pub use trail::TrailPage;
pub use trust::TrustPage;
