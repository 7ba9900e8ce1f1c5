//! The table of sample sizes by a control's frequency. Firms differ, so each size can be edited.

use tickmark_evidence::{definition::Frequency, population::Population};

#[derive(Clone, Copy, PartialEq)]
pub struct SizeRow {
    /// The form's field that changes its size.
    pub field: &'static str,
    pub name: &'static str,
    pub size: u64,
}

impl SizeRow {
    /// From the most frequent down.
    pub const ALL: [Self; 7] = [
        Self { field: "table_often", name: "Many times a day", size: 45 },
        Self { field: "table_event", name: "Per event", size: 25 },
        Self { field: "table_daily", name: "Daily", size: 25 },
        Self { field: "table_weekly", name: "Weekly", size: 5 },
        Self { field: "table_monthly", name: "Monthly", size: 2 },
        Self { field: "table_quarterly", name: "Quarterly", size: 2 },
        Self { field: "table_yearly", name: "Once or twice a year", size: 1 },
    ];

    /// Where the frequency changed within the period, the most frequent counts.
    pub fn of(population: &Population) -> Self {
        let terms = population.schedule.terms().iter();
        let governing = terms.filter(|term| population.items.iter().any(|it| it.definition == term.definition.index));
        let rows = governing.map(|term| match term.definition.body.frequency {
            Frequency::Minutes(_) => 0,
            Frequency::PerEvent => 1,
            Frequency::Daily | Frequency::Weekdays => 2,
            Frequency::Weekly => 3,
            Frequency::Monthly => 4,
            Frequency::Quarterly => 5,
            Frequency::SemiAnnual | Frequency::Annual => 6,
        });
        Self::ALL[rows.min().unwrap_or_default()]
    }
}
