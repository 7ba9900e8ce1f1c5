//! A sample's workpaper, as a workbook and as a page to print. Both are the server's account, and say so.

mod evaluation;
mod facts;
mod tables;

use askama::Template;
use tickmark_audit::{
    Error,
    bundle::{Account, Documents, Part},
};

use crate::pack::{SIGN_OFFS, sign_off_row};
use crate::sheets::{Book, Cell, Column, Section, XlsxError};

const NOT_SEALED: &str = "This is the server's account, and it is not sealed. Only the table that verify.html or \
                          \"tickmark bundle verify\" shows for the whole ZIP is proven; compare this with it.";

/// What a bundle's documents say of its account.
struct Workpaper<'a>(&'a Account<'a>);

impl<'a> std::ops::Deref for Workpaper<'a> {
    type Target = Account<'a>;

    fn deref(&self) -> &Account<'a> {
        self.0
    }
}

pub fn documents(account: &Account, verifier: String) -> Result<Documents, Error> {
    let (paper, what) = (Workpaper(account), "the workpaper could not be made");
    let workbook = paper.workbook().map_err(|cause| Error::unavailable(what, cause))?;
    let summary = paper.summary_html().map_err(|cause| Error::unavailable(what, cause))?;
    Ok(Documents { workbook, summary, verifier })
}

struct Table {
    heading: &'static str,
    columns: &'static [Column],
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A column's part of the table's width, in percent.
    fn share(&self, width: u8) -> usize {
        100 * usize::from(width) / self.columns.iter().map(|(_, width)| usize::from(*width)).sum::<usize>()
    }
}

#[derive(Template)]
#[template(path = "summary.html")]
struct Summary<'a> {
    title: String,
    note: &'a str,
    before: Vec<Section>,
    tables: Vec<Table>,
    after: Vec<Section>,
}

impl Workpaper<'_> {
    fn title(&self) -> String {
        let periods: Vec<_> = self.parts.iter().map(|part| part.draw.period.to_string()).collect();
        format!("Test of {}, {}", self.sample.control_id, periods.join(" and "))
    }

    fn size(&self) -> usize {
        self.parts.iter().map(|part| part.items.len()).sum()
    }

    fn sign_off_rows(&self) -> impl Iterator<Item = Vec<Cell>> {
        self.parts.iter().flat_map(|part| &part.sign_offs).map(sign_off_row)
    }

    fn workbook(&self) -> Result<Vec<u8>, XlsxError> {
        let mut book = Book::new(&self.title(), self.made_at)?;
        let mut summary = self.summary();
        summary.splice(1..1, [self.evaluation()].into_iter().chain(self.evaluation_by_period()));
        book.facts("Summary", [&self.title(), NOT_SEALED], &summary, &self.names())?;

        let note = "Every item of the period, missed ones too. population.csv lists them all, and the verifier checks that list.";
        book.table("Population", ["Population", note], tables::POPULATION, self.population_rows())?;
        let note = "Fill in the yellow columns: your conclusions feed the evaluation on the Summary sheet. The five tested \
                    columns are the server's word until the verifier shows the same. A failed check that was followed up \
                    in time is no deviation.";
        book.table("Sample", ["Sample", note], tables::SAMPLE, self.sample_rows())?;
        book.choices("Sample", evaluation::CONCLUSION, self.size(), &evaluation::CHOICES)?;
        let note =
            "The sampled items' runs, with the folder of each in the ZIP; then the period's runs that are in no item.";
        book.table("Runs", ["Runs", note], tables::RUNS, self.run_rows())?;
        let note = "The owner's accounts of the sampled items that did not pass.";
        book.table("Follow-ups", ["Follow-ups", note], tables::FOLLOW_UPS, self.follow_up_rows())?;
        let note = "What changed in the control's definition, the keys and each source's rules, as the server reads the sealed runs.";
        book.table("Changes", ["Changes", note], tables::CHANGES, self.change_rows())?;
        let note = "The owner's statements on the whole quarters within the period. The verifier checks each.";
        book.table("Sign-offs", ["Sign-offs", note], SIGN_OFFS, self.sign_off_rows())?;
        book.facts("Parameters", ["Parameters", "All that it takes to repeat the draw."], &self.parameters(), &[])?;
        book.finish()
    }

    fn summary_html(&self) -> askama::Result<String> {
        let columns = &tables::SAMPLE[..tables::PRINTED];
        let tables = vec![
            Table { heading: "Sample", columns, rows: self.sample_rows().collect() },
            Table { heading: "Follow-ups", columns: tables::FOLLOW_UPS, rows: self.follow_up_rows().collect() },
            Table { heading: "Changes", columns: tables::CHANGES, rows: self.change_rows().collect() },
            Table { heading: "Sign-offs", columns: &SIGN_OFFS[..9], rows: self.sign_off_rows().collect() },
        ];
        let title = self.title();
        Summary { title, note: NOT_SEALED, before: self.summary(), tables, after: self.parameters() }.render()
    }
}
