//! A company's own control matrix, imported as it is.

use rust_xlsxwriter::{Format, Workbook};
use serde_json::{Value, json};

use crate::{
    routes::caller::Server,
    support::{Home, Ran, each, items, read_json, sample, text},
};

const MATRIX: &str = "\
Fictional Fares Ltd,,,,,,,,
#,Risk #,Risk,Control Ref,Control Activity,Key? (Y/N),Process Owner,Control Owner,Frequency
1. Revenue,,,,,,,,
1,R1,Fares are lost.,REV-01,Trips are counted.,Y,Cy <cy@example.org>,Ann Ash (ann@example.org),Monthly (BD+5)
2,,,REV-02,Fares are recomputed.,N,Cy <cy@example.org>,\"Ash, Ann\",As needed
3,R2,Fares are late.,REV-01,Trips are counted.,Y,Cy <cy@example.org>,ann@example.org,Monthly - WD5
Total,,,2,,,,,
Note: BD is a business day
";
const FLAGS: [&str; 4] = ["--time-zone", "America/Chicago", "--effective-from", "2026-01-01"];

fn run(home: &Home, file: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    home.run(&[&["controls", "import", &home.write("matrix", file)], flags].concat())
}

fn import(home: &Home, file: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    run(home, file, &[flags, &["--json"]].concat()).exits(0).json()
}

fn definition(report: &Value, at: usize) -> &Value {
    &report["controls"][at]["definition"]
}

#[test]
fn the_shared_matrices_give_their_right_answers() {
    let Some(folder) = crate::reference::reference("../samples/rcm") else { return };
    for (name, file) in read_json(folder.join("expected.json"))["files"].as_object().unwrap() {
        let flags =
            ["--dry-run", "--time-zone", text(&file["time_zone"]), "--effective-from", text(&file["effective_from"])];
        let report = import(&Home::new(), std::fs::read(folder.join(name)).unwrap(), &flags);
        assert_eq!(items(&report["controls"]).len(), file["controls"].as_object().unwrap().len());
        for control in items(&report["controls"]) {
            let (read, right) = (&control["definition"], &file["controls"][text(&control["control_id"])]);
            for member in ["owner", "frequency", "effective_from", "effective_to"] {
                assert_eq!(read[member], right[member], "{read}");
            }
            let words = |it: &Value| text(it).split_whitespace().collect::<Vec<_>>().join(" ");
            assert_eq!(text(&read["about"]["description"]), words(&right["description"]));
            assert_eq!(read["about"]["risks"], json!([words(&right["risk"])]));
        }
    }
}

#[test]
fn headings_and_totals_are_listed_and_a_controls_rows_are_joined() {
    let home = Home::new();
    run(&home, MATRIX, &[]).exits(2).says("no time zone for 2 controls").says("--time-zone");
    let report = import(&home, MATRIX, &FLAGS);
    assert_eq!(each(&report["controls"], "control_id"), ["REV-01", "REV-02"]);
    let (first, second) = (definition(&report, 0), definition(&report, 1));
    let about =
        json!({ "description": "Trips are counted.", "risks": ["Fares are lost.", "Fares are late."], "key": true });
    assert_eq!((&first["about"], &first["due_business_days"]), (&about, &json!(5)));
    assert_eq!([&second["owner"], &second["title"]], ["ann@example.org", "Fares are recomputed."]);
    assert_eq!(second["about"]["risks"], json!(["Fares are lost."]));
    let passed: Vec<_> = items(&report["passed_over"]).iter().map(|it| &text(it)[..5]).collect();
    assert_eq!(passed, ["row 1", "row 3", "row 7", "row 8"]);

    run(&home, MATRIX.replace("Monthly - WD5", "Weekly"), &[]).exits(2).says("row 4").says("another frequency");
    run(&home, MATRIX.replace("\"Ash, Ann\",As needed", ","), &[]).exits(2).says("row 5, owner, frequency");
    run(&home, MATRIX.replace("REV-02", ""), &[]).exits(2).says("row 5, control_id");
}

#[test]
fn frequencies_are_read_as_the_field_spells_them() {
    let spellings = [
        ("weekdays", None, "Daily (business days)|Each business day|Daily (Mon-Fri)|Business daily|Every working day"),
        (
            "monthly",
            Some(5),
            "Monthly (BD+5)|Monthly (WD5)|Monthly, by the 5th business day|Month-end + 5 working days",
        ),
        ("quarterly", Some(10), "Quarterly (BD+10)|Quarterly (10 business days after quarter end)"),
        (
            "semi-annual",
            None,
            "Semi-Annually|Half-yearly|Twice a year|Every 6 months|Semiannually|Semi-annual (June and December)",
        ),
        ("annual", None, "Annually|Yearly|Once a year|Year-end|Annual (Q4)"),
        ("per event", None, "Multiple times per day|Many times a day|Per occurrence|Per transaction|Event Driven"),
        ("per event", None, "As needed|As required|Ad hoc|Ad-hoc (as needed)|More than once a day"),
    ];
    let table = |all: &[&str]| {
        let rows = all.iter().enumerate().map(|(n, it)| format!("C-{n};T;a@example.org;{it}\n"));
        format!("ID;Name;Owner;Frequency\n{}", rows.collect::<String>())
    };
    let home = Home::new();
    for (frequency, due, all) in spellings {
        let all: Vec<_> = all.split('|').collect();
        let report = import(&home, table(&all), &["--dry-run", "--time-zone", "UTC"]);
        for (at, spelled) in all.iter().enumerate() {
            let read = definition(&report, at);
            assert_eq!((text(&read["frequency"]), read["due_business_days"].as_u64()), (frequency, due), "{spelled}");
        }
    }
    let doubtful = ["Bi-weekly", "Bimonthly", "Bi-annual", "Daily/Weekly", "Monthly (BD-2)", "Every 5 business days"];
    let refused = run(&home, table(&doubtful), &FLAGS).exits(2).says("6 errors").says("twice in a period");
    assert!((2..8).all(|row| refused.stderr.contains(&format!("(cell D{row})"))), "{}", refused.stderr);
}

#[test]
fn names_and_unusual_columns_are_supplied_beside_the_file() {
    let (home, file) =
        (Home::new(), "Control,Name,Who,Frequency\nA-1,T,Ann Ash,Daily\nA-2,U,Bo Birch,Daily\nA-3,V,Ann Ash,Daily\n");
    let with = |more: &[&str]| run(&home, file, &[&FLAGS, more].concat());
    with(&[]).exits(2).says("missing owner").says("--map").says("\"Who\"");
    with(&["--map", "owner=Whom"]).exits(2).says("\"Whom\", which is not there");
    let refused =
        with(&["--map", "owner=Who"]).exits(2).says("\"Ann Ash\" (row 2, row 4), \"Bo Birch\"").says("--owners");
    assert_eq!(refused.stderr.lines().count(), 1);
    let list = home.write("owners.csv", "Name,Email\n\"Birch, Bo\",bo@example.org\n");
    let report =
        with(&["--map", "Who=owner", "--owner", "ann ash=ann@example.org", "--owners", &list, "--json"]).json();
    assert_eq!([0, 1].map(|at| text(&definition(&report, at)["owner"])), ["ann@example.org", "bo@example.org"]);
}

#[test]
fn a_sheet_for_each_process_under_a_grouped_header() {
    let mut workbook = Workbook::new();
    for (name, id) in [("Revenue", "REV-1"), ("Payroll", "PAY-1"), ("Retired controls", "OLD-1")] {
        let sheet = workbook.add_worksheet().set_name(name).unwrap();
        for (first, last, group) in [(0, 1, "Risk"), (2, 5, "Control"), (6, 7, "Assertions"), (8, 9, "Testing")] {
            sheet.merge_range(0, first, 0, last, group, &Format::new()).unwrap();
        }
        sheet.write_row(1, 0, "ID,Description,ID,Description,Owner,Frequency,C,E/O,Frequency,By".split(',')).unwrap();
        sheet.write_row(2, 0, ["R-1", "Loss", id, "Count", "a@example.org", "Daily", "", "X", "Annual", "Bo"]).unwrap();
    }
    let report = import(&Home::new(), workbook.save_to_buffer().unwrap(), &FLAGS);
    assert_eq!(each(&report["controls"], "control_id"), ["REV-1", "PAY-1"]);
    assert_eq!(definition(&report, 0)["frequency"], "daily");
    assert_eq!(
        definition(&report, 0)["about"],
        json!({ "description": "Count", "risks": ["Loss"], "assertions": ["E/O"] })
    );
}

#[test]
fn next_quarters_matrix_changes_only_what_changed() {
    let home = Home::new();
    home.register("OTHER", json!({}));
    import(&home, MATRIX, &FLAGS);
    import(&home, "- {control_id: REV-01, match: [{engine: dbt}], requires: [payments]}", &[]);
    for flags in [&[][..], &["--effective-from", "2026-04-01"]] {
        let again = import(&home, MATRIX, flags);
        assert_eq!(each(&again["controls"], "status"), ["unchanged"; 2]);
        assert_eq!(
            (&again["missing"], &definition(&again, 0)["match"]),
            (&json!(["OTHER"]), &json!([{ "engine": "dbt" }]))
        );
    }
    let next = MATRIX.replace("As needed", "Weekly");
    let results = sample("dbt/1.9.11/build_pass/run_results.json");
    let shown = run(&home, &next, &["--dry-run", "--retire-missing", "--checks", &results]).exits(0);
    shown.says("frequency: per event → weekly").says("0 added, 1 changed, 1 retired").says("a match rule");
    assert_eq!(home.objects("_logs/control/other/entries").len(), 1);
    assert!(definition(&import(&home, &next, &["--retire-missing"]), 2)["effective_to"].is_string());
    assert_eq!(each(&import(&home, &next, &["--retire-missing"])["controls"], "status"), ["unchanged"; 2]);

    let export =
        "Number,Name,Owner,Frequency,State\nREV-02,T,Gone Away,,Retired\nREV-03,U,a@example.org,Daily,Retired\n";
    run(&home, export, &[]).exits(0).says("0 added, 0 changed, 1 retired").says("a retired control: \"REV-03\"");
}

#[test]
fn an_admin_seals_only_the_plan_that_was_shown() {
    let home = Home::new();
    let server = Server::start(&home, &[]);
    let admin = server.signed_in(&home, "admin", &[]);
    let upload = ("file", Some("matrix.csv"), MATRIX.as_bytes());
    admin.post_multipart("/registry", &[upload]).says("not imported").says("“Time zone”");
    let shown =
        admin.post_multipart("/registry", &[upload, ("time_zone", None, b"UTC")]).is(200).says("2 added").text();
    let value = |name: &str| {
        let after = shown.split_once(&format!("name=\"{name}\" value=\"")).unwrap().1;
        after.split('"').next().unwrap().as_bytes()
    };
    let confirm = |zone: &[u8]| {
        let carried = ["name", "content", "confirm"].map(|name| (name, None, value(name)));
        admin.post_multipart("/registry", &[&carried[..], &[("time_zone", None, zone)]].concat()).is(200)
    };
    confirm(b"Asia/Tokyo").says("nothing was sealed");
    assert!(items(&home.json(&["controls", "list"])["controls"]).iter().all(|it| it["control_id"] != "REV-01"));
    confirm(b"UTC").says("Sealed:");
    assert_eq!(each(&import(&home, MATRIX, &[])["controls"], "status"), ["unchanged"; 2]);
    server.signed_in(&home, "admin", &["--control", "REV-01"]).post_multipart("/registry", &[upload]).is(403);
}
