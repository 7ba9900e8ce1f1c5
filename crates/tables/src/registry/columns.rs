//! The registry's columns, and the names that the field has for them.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    ControlId,
    CdeId,
    Title,
    Owner,
    Frequency,
    TimeZone,
    EffectiveFrom,
    EffectiveTo,
    Regulations,
    Match,
    Requires,
    Grace,
    FollowUpDays,
    Offset,
    ExemptDates,
    FollowUpWarnings,
    KeepRowValues,
    ProductionEnvironments,
    ChangeKey,
    ClearColumns,
    ChangeHeaders,
    Description,
    Risks,
    Assertions,
    Process,
    Key,
    Nature,
    Due,
    Status,
    Active,
}

/// Each column with its own name, and with all its names, squeezed, the surest first. A bare "Description" or
/// "Frequency" may be the risk's or the test's, so it yields to one that says "Control".
const COLUMNS: [(Column, &str, &str); 30] = [
    (
        Column::ControlId,
        "control_id",
        "controlid controlidno controlno controlnumber controlnum controlnr controlref controlrefno controlreference \
         controlreferenceno controlreferencenumber controlcode controlidentifier controluid controlactivityid \
         controlactivityno controlactivitynumber controlactivityref keycontrolid keycontrolno ctrlid ctrlno ctrlref \
         cid id number ref refno reference referenceno referencenumber referenceid identifier uid uniqueid code \
         issuekey trackingid control no",
    ),
    (Column::CdeId, "cde_id", "cdeid cderef cdereference cdeno cdenumber cdecode criticaldataelementid"),
    (
        Column::Title,
        "title",
        "controltitle controlname controlshortname controlshortdescription controlsummary controlactivityname \
         controlactivitytitle nameofcontrol ctrlname title name shortname shortdescription summary",
    ),
    (
        Column::Owner,
        "owner",
        "controlowneremail controlowneremailaddress controlowner controlowners controlownername controlownersemail \
         owneremail owneremailaddress ownersemail ownermail emailofowner owner owners ownername ctrlowner ownedby",
    ),
    (
        Column::Frequency,
        "frequency",
        "controlfrequency frequencyofcontrol frequencyofthecontrol controlfreq controlactivityfrequency \
         operatingfrequency operationfrequency frequencyofoperation executionfrequency frequencyofexecution \
         performancefrequency frequencyofperformance frequencyofoccurrence frequency freq periodicity cadence howoften",
    ),
    (Column::TimeZone, "time_zone", "timezone controltimezone tz"),
    (
        Column::EffectiveFrom,
        "effective_from",
        "effectivefrom controleffectivedate controlstartdate effectivedate effectivestartdate effectivefromdate \
         effectivestart dateeffective effectivesince validfrom activefrom startdate",
    ),
    (
        Column::EffectiveTo,
        "effective_to",
        "effectiveto controlenddate effectiveenddate effectivetodate effectiveuntil effectivethrough effectiveend \
         validto validuntil retirementdate retireddate dateretired retiredon enddate",
    ),
    (Column::Regulations, "regulations", "regulations regulation regs"),
    (Column::Match, "match", "match"),
    (Column::Requires, "requires", "requires"),
    (Column::Grace, "grace", "grace"),
    (Column::FollowUpDays, "follow_up_days", "followupdays"),
    (Column::Offset, "offset", "offset"),
    (Column::ExemptDates, "exempt_dates", "exemptdates"),
    (Column::FollowUpWarnings, "follow_up_warnings", "followupwarnings"),
    (Column::KeepRowValues, "keep_row_values", "keeprowvalues"),
    (Column::ProductionEnvironments, "production_environments", "productionenvironments"),
    (Column::ChangeKey, "change_key", "changekey"),
    (Column::ClearColumns, "clear_columns", "clearcolumns"),
    (Column::ChangeHeaders, "change_headers", "changeheaders"),
    (
        Column::Description,
        "description",
        "controldescription controlactivitydescription descriptionofcontrol descriptionofthecontrol \
         descriptionofcontrolactivity controldesc controlactivity controlactivities keycontrolactivity \
         keycontroldescription controlwording controlstatement controlprocedure controldetails controlnarrative \
         controltext mitigatingcontrol control description",
    ),
    (
        Column::Risks,
        "risks",
        "riskdescription descriptionofrisk riskstatement whatcouldgowrong whatcangowrong wcgw wcgws \
         riskwhatcouldgowrong riskofmaterialmisstatement romm riskaddressed risksaddressed riskmitigated \
         risksmitigated relatedrisk relatedrisks associatedrisk associatedrisks linkedrisks mappedrisks risks risk \
         risktitle riskname riskid riskno riskref",
    ),
    (
        Column::Assertions,
        "assertions",
        "assertions assertion financialstatementassertions financialstatementassertion financialassertions \
         fsassertions fsassertion relevantassertions relevantassertion controlassertions",
    ),
    (
        Column::Process,
        "process",
        "process businessprocess processname processarea processcycle businesscycle cycle subprocess",
    ),
    (
        Column::Key,
        "key",
        "keycontrol iskeycontrol keynonkey keyornonkey keyvsnonkey keynonkeycontrol keycontrolyn keyyn soxkey \
         soxkeycontrol iskey key controlsignificance significance",
    ),
    (
        Column::Nature,
        "nature",
        "controlnature natureofcontrol nature manualautomated automatedmanual manualorautomated automatedormanual \
         automation controlautomation automationlevel",
    ),
    (Column::Due, "due", "due dueday dueby duedate deadline timing"),
    (Column::Status, "status", "controlstatus controlstate lifecyclestatus state status"),
    (Column::Active, "active", "active isactive"),
];

/// No longer name is a column's, so long cells need not be compared.
const MAX_NAME_CHARS: usize = 64;

impl Column {
    pub const REQUIRED: [Self; 4] = [Self::ControlId, Self::Title, Self::Owner, Self::Frequency];

    pub fn all() -> impl Iterator<Item = Self> {
        COLUMNS.iter().map(|(column, ..)| *column)
    }

    /// By its own name alone.
    pub fn named(name: &str) -> Option<Self> {
        let name = squeezed(name);
        let is_it = |known: &str| known.chars().filter(|c| *c != '_').eq(name.chars());
        COLUMNS.iter().find(|(_, known, _)| is_it(known)).map(|(column, ..)| *column)
    }

    /// Squeezed, the surest first.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        COLUMNS[self as usize].2.split(' ')
    }

    pub fn is_required(self) -> bool {
        Self::REQUIRED.contains(&self)
    }

    /// A file with all of these under their own names was written for Tickmark, and is no company's matrix.
    pub fn is_basic(self) -> bool {
        self <= Self::EffectiveFrom
    }

    /// What a matrix says beside the schedule. An odd value there does not stop an import.
    pub fn is_attribute(self) -> bool {
        self >= Self::Description
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(COLUMNS[*self as usize].1)
    }
}

pub fn listed(columns: impl IntoIterator<Item = Column>) -> String {
    columns.into_iter().map(|column| column.to_string()).collect::<Vec<_>>().join(", ")
}

/// A name without its case, spaces and punctuation.
pub fn squeezed(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).take(MAX_NAME_CHARS).collect()
}
