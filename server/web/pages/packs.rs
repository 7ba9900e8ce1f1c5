//! A control's pack, as a page and for export.

use tickmark_app::pack::{Choice, PackPage, Review, packs_csv};
use tickmark_evidence::changes::Changes;

use crate::web::{Call, Control, Problem, Reply, Result};

fn named<'a>(call: &Call<'a>) -> Result<(Control<'a>, Review, Changes)> {
    let (control, quarter) = (call.named_control()?, call.quarter()?);
    call.note(&control.id, Some(quarter));
    let review = call.review(&control, quarter)?;
    let changes = call.changes(&control, &review.population)?;
    Ok((control, review, changes))
}

fn file_name(review: &Review, ending: &str) -> String {
    format!("pack_{}_{}.{ending}", review.population.control_id, review.population.period)
}

pub fn page(call: &Call) -> Result<Reply> {
    // The script proves what the address names.
    let stable = format!("/controls/{}/pack?period={}", call.named_control()?.id, call.quarter()?);
    if stable != call.request.address() {
        return Ok(Reply::redirect(&stable));
    }
    let (control, review, changes) = named(call)?;
    let signer = control.standing_of(call.caller).map(|_| match call.signer() {
        Ok(name) => Ok((name.to_owned(), call.caller.person().is_none())),
        Err(problem) => Err(problem.detail),
    });
    let heading = call.heading(&control, review.population.period, None)?;
    call.render(PackPage { heading, choice: Choice::new(review), changes, now: call.portal.clock.now(), signer })
}

pub fn json(call: &Call) -> Result<Reply> {
    let (_, review, changes) = named(call)?;
    Reply::json(&review.json(&changes))
}

pub fn workbook(call: &Call) -> Result<Reply> {
    let (_, review, changes) = named(call)?;
    let bytes = review.workbook(&changes, call.portal.clock.now());
    let bytes = bytes.map_err(|cause| Problem::unavailable("the workbook could not be made", cause))?;
    Ok(Reply::download(&file_name(&review, "xlsx"), bytes))
}

pub fn csv(call: &Call) -> Result<Reply> {
    let (_, review, _) = named(call)?;
    Ok(Reply::download(&file_name(&review, "csv"), packs_csv(&[review])))
}

/// Every control in scope that was in force.
pub fn all_csv(call: &Call) -> Result<Reply> {
    let (quarter, mut reviews) = (call.quarter()?, Vec::new());
    for (_, control) in call.controls()? {
        reviews.push(call.review(&control?, quarter)?);
    }
    if let Some(why) = call.list_damage() {
        return Err(crate::web::Problem::damaged(why));
    }
    reviews.retain(|it| it.population.schedule.applies_in(it.population.window));
    Ok(Reply::download(&format!("packs_{quarter}.csv"), packs_csv(&reviews)))
}
