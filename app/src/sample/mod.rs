//! A control's samples: the form that draws one, the team's earlier draws, and the frame of a sample's worksheet.

mod amend;
pub mod api;
mod form;
mod order;
mod page;
pub mod routes;
mod worksheet;

use tickmark_evidence::draw::Sample;

fn periods(sample: &Sample) -> String {
    sample.draws.iter().map(|draw| draw.period.to_string()).collect::<Vec<_>>().join(" and ")
}
