use super::*;

#[test]
fn csv_as_people_save_it() {
    let (header, body) = CSV.split_once('\n').unwrap();
    let reversed: Vec<Vec<_>> = csv_rows().into_iter().map(|row| row.into_iter().rev().collect()).collect();
    for text in [
        CSV.into(),
        written(&csv_rows(), ";"),
        written(&csv_rows(), "\t"),
        written(&csv_rows(), " , "),
        written(&reversed, "|"),
        format!("sep=~\n{}", written(&csv_rows(), "~")),
        format!("\u{feff}\"Q3\" controls, by owner\n\n# Exported\n{CSV}\n,,,\n# End\n"),
        format!("{}\n\n{body}{header}\n", header.to_uppercase().replace('_', " ")),
        CSV.replace('\n', ",\r\n"),
        CSV.replace('\n', "\r").replace("2026-01-15", "15/01/2026").replace("2026-07-31", "7/31/2026"),
        CSV.replace(",,,,,,,,,,", ",-,N/A,NULL,none,n/a,NaN,,,,"),
        CSV.replace("Trips are fresh", "\" Trips\u{a0}are\nfresh \""),
        CSV.trim_end().into(),
    ] {
        assert_clean("c.csv", &text, &[]);
        assert_clean("-", &text, &[]);
    }
    assert_clean("c.txt", format!("\u{feff}{CSV}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[]);
    assert_clean("c.csv", encoding_rs::WINDOWS_1252.encode(CSV).0, &["Windows-1252"]);
}

#[test]
fn cells_that_may_have_moved_are_not_trusted() {
    assert_refused("c.csv", CSV.replace("SOX 404;", "SOX 404,"), "row 2: the row has 18 cells and the header 17");
    assert_refused("c.csv", CSV.trim_end_matches([',', '\n']), "cut short");
    assert_clean("c.csv", CSV.replace(",,,,,,,,,,", ""), &["row 3: the row has 7 cells"]);
    assert_refused("c.csv", CSV.replace("keep_row_values", ""), "column Q: \"false\" has no column name");
    assert_refused("c.csv", format!("{}\n{CSV}", CSV.lines().last().unwrap()), "row 1: this looks like a control");
    assert_clean("c.csv", format!("{CSV}Total,,,,,,,,,,,,10,,,,\n"), &[]);
}

#[test]
fn unknown_columns_warn_and_near_misses_fail() {
    let with_notes = CSV.replace('\n', ",x\n").replacen(",x", ",Owner name", 1);
    assert_clean("c.csv", with_notes, &["the column \"Owner name\" is not known"]);
    assert_clean("c.yaml", YAML.replace("    owner:", "    notes: x\n    owner:"), &["\"notes\" is not known"]);
    for (name, slip) in [
        ("grace", "Grace (hours)"),
        ("offset", "ofset"),
        ("match", "matches"),
        ("regulations", "regulatons"),
        ("exempt_dates", "Holidays"),
        ("effective_to", "efective_to"),
        ("owner", "onwer"),
    ] {
        assert_refused("c.csv", CSV.replacen(name, slip, 1), &format!("close to {name}"));
        assert_refused("c.yaml", YAML.replacen(name, slip, 1), &format!("close to {name}"));
    }
    assert_refused("c.csv", CSV.replacen("grace", "Offset", 1), "offset is there 2 times");
    assert_refused("c.csv", CSV.replacen("owner", "person", 1), "row 1: add the missing owner");
}

#[test]
fn all_errors_come_together() {
    let text = CSV.replace("CTL-TRIP-002", "ctl-pay-001").replace("daily", "often").replace("2026-07-31", "01/02/2026");
    let message = read("c.csv", text.as_bytes(), 1).unwrap_err().0;
    let starts = [
        "c.csv has 3 errors:",
        "  row 3, control_id: \"ctl-pay-001\" is also the id in row 2",
        "  row 2, frequency: \"often\" is not a frequency; use",
        "  row 3, effective_from: \"01/02/2026\" is ambiguous",
    ];
    assert!(message.lines().count() == 4 && message.lines().zip(starts).all(|(a, b)| a.starts_with(b)), "{message}");
}

#[test]
fn yaml_and_json() {
    assert_clean("c.yaml", YAML, &[]);
    assert_clean("-", format!("---\n{}---\n", YAML.replace("controls:\n", "")), &[]);
    let shared = format!("common: &common {{time_zone: UTC, frequency: weekly}}\n{YAML}");
    assert_clean("c.yml", shared.replace("time_zone: UTC\n", "<<: *common\n"), &["\"common\" is outside"]);
    assert_clean("c.yml", YAML.replace("are fresh", "are fresh #2"), &["use quotes to keep the rest"]);
    let rows = csv_rows();
    let objects: Vec<HashMap<_, _>> = rows[1..].iter().map(|row| rows[0].iter().zip(row).collect()).collect();
    assert_clean("c.json", serde_json::to_string(&objects).unwrap(), &[]);
    assert_clean("-", serde_json::json!({"controls": objects}).to_string(), &[]);
}

#[test]
fn yaml_scalars_stay_as_written() {
    for id in ["1.10", "007", "1E3", "0X1F", "NO"] {
        let registry = read("c.yaml", YAML.replace("CTL-PAY-001", id).as_bytes(), 1).unwrap();
        assert_eq!(registry.definitions[0].control_id.as_str(), id);
    }
}

#[test]
fn yaml_that_would_lose_something_is_refused() {
    for (old, new, cause) in [
        ("\"*.fct_*\"", "*.fct_*", "put quotes around a value that starts with *"),
        ("tag: sox", "tag: !draft", "starts with !"),
        ("cde_id: ", "cde_id:\u{a0}", "line 3 has a no-break space"),
        ("tag: sox", "tag:", "no glob for tag"),
        ("tag: sox", "tag: [a, b]", "several values"),
        ("tag: sox", "{}", "empty rule"),
        ("tag: sox", "", "empty rule"),
        ("tag: sox", "[engine=dbt, tag=sox]", "reads as \"or\""),
        ("tag: sox", "tag: sox\n    dataset: x", "indent it under match"),
        ("grace: 2h", "grace: 2h\n    Grace: 3h", "control 1 (line 2): grace is there 2 times"),
        ("controls:", "grace: 2h\ncontrols:", "outside every control"),
        ("controls:", "- a\n---\ncontrols:", "second document"),
        ("controls:", "controls: []\ncontrols:", "one such list"),
    ] {
        assert_refused("c.yaml", YAML.replace(old, new), cause);
    }
}

#[test]
fn limits_and_other_files() {
    let (header, row) = (CSV.lines().next().unwrap(), CSV.lines().last().unwrap());
    let aliases: String = (0..9).map(|n| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(9))).collect();
    assert_refused("c.yaml", format!("a0: &a0 {}\n{aliases}", "x".repeat(9999)), "unfolds to more than 64 MiB");
    assert_refused("c.yaml", "- ".repeat(9999), "nests more than");
    assert_refused("c.json", "[".repeat(9999) + &"]".repeat(9999), "nests more than");
    assert_refused("c.csv", vec![b'a'; MAX_FILE_BYTES + 1], "larger than 16 MiB");
    assert_refused("c.csv", format!("{header}\n{}", format!("{row}\n").repeat(MAX_CONTROLS + 1)), "10000 controls");
    assert_refused("c.json", "[\n// Payments\n]", "line 2 column 1, \"// Payments\"");
    assert_refused("c.csv", header, "no control follows");
    assert_refused("c.csv", "a,b\n1,2\n", "is a header");
    assert_refused("c.csv", " \n", "empty");
    assert_refused("c.xls", [0xd0, 0xcf, 0x11, 0xe0], "save it as .xlsx");
}

#[test]
fn a_damaged_file_gives_a_message_that_is_safe_to_print() {
    for (name, text) in [("c.csv", CSV), ("c.yaml", YAML)] {
        for (at, _) in text.char_indices() {
            let (before, after) = text.split_at(at);
            for insert in ["\u{1b}", "\"", "“é"] {
                let lines = match read(name, format!("{before}{insert}{after}").as_bytes(), 1) {
                    Ok(registry) => registry.remarks.warnings.concat(),
                    Err(Invalid(message)) => message,
                };
                assert!(!lines.contains('\u{1b}'), "{lines:?}");
            }
        }
    }
}
