//! What an event of the trail means, in an auditor's words. `public/verifier/actions.js` has the same table.
//!
//! An event names its action in `did`. One that does not, or that names a later release's, is read by its route. The
//! routes below are those that were sealed without `did`, so they never change: a new route declares its action.

macro_rules! actions {
    ($($action:ident: $name:literal, $words:literal, $of_a_control:literal, $routes:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Action { $($action),* }

        const ACTIONS: &[Row] = &[$((Action::$action, $name, $words, $of_a_control, &$routes)),*];
    };
}

/// Its sealed name, its words, whether it is of one control, and its routes without `/api/v1` and any method but POST.
type Row = (Action, &'static str, &'static str, bool, &'static [&'static str]);

actions! {
    Drew: "drew", "drew a sample", true, ["draw"];
    ListedControls: "listed_controls", "listed the controls", false, ["/", "/controls", "/engagement"];
    OpenedControl: "opened_control", "opened the control's runs", true,
        ["/controls/{control}", "/controls/{control}/runs"];
    OpenedPopulation: "opened_population", "opened the population", true,
        ["/controls/{control}/population", "/controls/{control}/export"];
    CheckedPopulation: "checked_population", "fetched the population's proof", true,
        ["/controls/{control}/population/proof"];
    ExportedPopulation: "exported_population", "exported the population", true,
        ["/controls/{control}/population.csv"];
    OpenedRun: "opened_run", "opened a run", true, ["/controls/{control}/runs/{index}"];
    OpenedRecord: "opened_record", "opened a check result", true,
        ["/records/{id}", "/evidence/{id}", "/existing/{id}"];
    CheckedEvidence: "checked_evidence", "fetched the proof of a run or a check result", true,
        ["/controls/{control}/runs/{index}/proof", "/evidence/{id}/proof"];
    DownloadedAttachment: "downloaded_attachment", "downloaded an attachment", true,
        ["/controls/{control}/runs/{index}/attachments/{position}", "/controls/{control}/follow-ups/{entry}/attachment"];
    OpenedLineage: "opened_lineage", "opened the lineage", true,
        ["/records/{id}/lineage", "/records/{id}/explanation", "/evidence/{id}/lineage"];
    OpenedChanges: "opened_changes", "opened the changes", true, ["/controls/{control}/changes"];
    AuthorizedChange: "authorized_change", "sent a change's authorization", true, ["POST /controls/{control}/changes"];
    OpenedRowChanges: "opened_row_changes", "opened the row changes", true, ["/controls/{control}/row-changes"];
    OpenedFollowUps: "opened_follow_ups", "opened the follow-ups", true, ["/controls/{control}/follow-ups"];
    AnsweredIncident: "answered_incident", "sent a follow-up", true, ["POST /controls/{control}/follow-ups"];
    OpenedOutages: "opened_outages", "opened their outages", false, ["/outages"];
    AnsweredOutage: "answered_outage", "sent a follow-up for several controls", false, ["POST /outages"];
    OpenedPack: "opened_pack", "opened the pack", true, ["/controls/{control}/pack"];
    ExportedPack: "exported_pack", "exported the pack", true,
        ["/controls/{control}/pack.xlsx", "/controls/{control}/pack.csv"];
    OpenedCorrections: "opened_corrections", "opened the corrections", true, ["/controls/{control}/corrections"];
    ListedCorrections: "listed_corrections", "listed the corrections", false, ["/corrections"];
    ProposedCorrection: "proposed_correction", "proposed a correction", true, ["POST /controls/{control}/corrections"];
    ApprovedCorrection: "approved_correction", "approved a correction", true, ["POST /corrections/{correction}/approve"];
    DeclinedCorrection: "declined_correction", "declined a correction", true, ["POST /corrections/{correction}/decline"];
    ListedSamples: "listed_samples", "listed the samples", true, ["/controls/{control}/samples"];
    AskedForSample: "asked_for_sample", "asked for a sample", true,
        ["POST /controls/{control}/samples", "POST /samples/{sample}/extend", "POST /samples/{sample}/replace", "POST /samples/{sample}/roll-forward"];
    OpenedSample: "opened_sample", "opened a sample", true, ["/samples/{sample}"];
    CheckedSample: "checked_sample", "fetched a sample's proof", true, ["/samples/{sample}/proof"];
    ExportedBundle: "exported_bundle", "exported a bundle", true, ["/samples/{sample}/bundle"];
    ExportedPeriod: "exported_period", "exported a period's evidence", false, ["/export"];
    UsedCalculator: "used_calculator", "worked out a sample's size or limit", false,
        ["/sampling/size", "/sampling/limit"];
    Searched: "searched", "searched", false, ["/search", "/evidence", "/lineage", "/existing"];
    ListedPacks: "listed_packs", "listed the packs to sign", false, ["/sign-offs"];
    ExportedPacks: "exported_packs", "exported the packs", false, ["/packs.csv"];
    SignedOff: "signed_off", "sent a sign-off", false, ["POST /sign-offs"];
    Delegated: "delegated", "changed a delegation", false, ["POST /delegations"];
    OpenedReport: "opened_report", "opened the committee's report", false, ["/report", "/access", "access report"];
    ExportedReport: "exported_report", "exported the committee's report", false, ["/report.xlsx", "/report.csv"];
    OpenedTrail: "opened_trail", "opened their own trail", false, ["/trail"];
    CheckedTrail: "checked_trail", "fetched the trail's proof", false, ["/trail/proof", "/access/proof"];
    AskedForCheckpoint: "asked_for_checkpoint", "asked for a fresh checkpoint", false, ["/freeze"];
    OpenedHealth: "opened_health", "opened the archive's health", false, ["/health"];
    OpenedTrust: "opened_trust", "opened the keys and checkpoints", false,
        ["/trust", "/catalog", "/stamp.tsr", "/stamp.txt"];
    ListedAccess: "listed_access", "listed who has access", false, ["/engagements"];
    ChangedAccess: "changed_access", "changed who has access", false, ["POST /engagements"];
    SentRegistry: "sent_registry", "sent a registry to check or import", false, ["POST /registry"];
    SentResults: "sent_results", "sent results", false, ["POST /runs", "POST /lineage"];
    SignedIn: "signed_in", "signed in", false, ["POST /sign-in", "POST /sign-in/{secret}", "/callback"];
    SwitchedRole: "switched_role", "switched role or engagement", false, ["POST /switch"];
    SignedOut: "signed_out", "signed out", false, ["POST /sign-out"];
    Unknown: "unknown", "asked for an unknown address", false, ["(unknown)", "POST (unknown)"];
    OpenedPage: "opened_page", "opened another page", false, [];
}

impl Action {
    /// Of an event with these members.
    pub fn of(did: Option<&str>, action: &str) -> Self {
        let route = match action.split_once(' ') {
            Some((method, path)) if method != "POST" && path.starts_with(['/', '(']) => path,
            _ => action,
        };
        let named = ACTIONS.iter().find(|(_, name, ..)| Some(*name) == did);
        let routed = || {
            let route = route.replacen("/api/v1", "", 1);
            ACTIONS.iter().find(|(.., routes)| routes.contains(&route.as_str()))
        };
        named.or_else(routed).map_or(Self::OpenedPage, |(action, ..)| *action)
    }

    pub fn name(self) -> &'static str {
        ACTIONS[self as usize].1
    }

    /// Such as "opened the population".
    pub fn words(self) -> &'static str {
        ACTIONS[self as usize].2
    }

    /// Whether it is refused for a control outside the caller's scope. A search is answered whatever control it names.
    pub fn is_of_a_control(self) -> bool {
        ACTIONS[self as usize].3
    }
}
