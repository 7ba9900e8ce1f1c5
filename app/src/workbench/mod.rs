//! An auditor's Home: the frame in which her browser proves and tests the whole engagement.

use axum::response::Html;
use leptos::prelude::*;

use crate::{
    Address,
    components::{Link, Notice, Page, PeriodChoice, PeriodForm, PeriodLimit, Table, Title, Tone},
    http::{Fields, Result, Scope},
};

struct EngagementPage {
    title: String,
    viewer: String,
    period: PeriodChoice,
    /// Each one's id and title.
    controls: Vec<(String, String)>,
    /// In a tampered demo: what was done, and the page that shows it.
    tampered: Vec<(String, String)>,
}

impl Page for EngagementPage {
    const SECTION: &'static str = "Home";
    const SCRIPT: Option<&'static str> = Some("engagement");

    fn view(&self) -> AnyView {
        let at = |path: String| Address::of(path).with("period", self.period.period).href();
        let rows = self.controls.iter().map(|(id, title)| {
            let [page, csv] = ["", ".csv"].map(|ending| at(format!("/controls/{id}/population{ending}")));
            view! { <tr><td><Link href=page words=id.as_str()/></td><td>{title.as_str()}</td><td><Link href=csv words="CSV"/></td></tr> }
        });
        let tampered = self.tampered.iter().map(|(what, href)| {
            view! {
                <Notice tone=Tone::Warn title="Tampered with for this demo.">{what.as_str()}" "<Link href words="Watch it get caught"/></Notice>
            }
        });
        let totals = at("/controls".into());
        view! {
            <Title title=self.title.as_str() line=self.period.days()><PeriodForm choice=&self.period/></Title>
            <PeriodLimit choice=&self.period/>
            {tampered.collect_view()}
            <div id="engagement" data-period=self.period.period.to_string() data-person=self.viewer.as_str()>
                <Notice tone=Tone::Info title="Not checked by your browser.">
                    "Proving needs JavaScript. This list is the server's word, and so are "<Link href=totals words="its totals"/>"."
                </Notice>
                <Table label="Controls" header=&["Control", "Title", "Population"] rows empty="No control is in your scope yet."/>
            </div>
        }
        .into_any()
    }
}

pub fn page(scope: &Scope, query: &Fields) -> Result<Html<String>> {
    let (controls, grant) = (scope.controls()?, scope.grant());
    let asked = query.parse("period")?.or(grant.period);
    let period = scope.period(asked, controls.iter().filter_map(|(_, it)| it.as_ref().ok()))?;
    let titled = controls.iter().map(|(id, control)| {
        let definition = control.as_ref().ok().and_then(|it| it.schedule.of_period(it.times(period), it.now));
        (id.to_string(), definition.map(|it| it.title.clone()).unwrap_or_default())
    });
    Ok(scope.render(EngagementPage {
        title: grant.engagement.as_ref().map_or("Engagement".into(), ToString::to_string),
        viewer: grant.subject.clone(),
        period: scope.period_choice(period)?,
        controls: titled.collect(),
        tampered: scope.visit.portal.settings.demo.iter().flat_map(|demo| demo.tampered.clone()).collect(),
    }))
}
