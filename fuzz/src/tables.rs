//! The tables and files that people bring.

use std::{
    io::{Cursor, Write},
    sync::LazyLock,
};

use flate2::{Compression, write::GzEncoder};
use tickmark_evidence::{
    Digest, Invalid, Time,
    definition::RowChanges,
    period::{FiscalCalendar, Period},
    population::{Basis, Population},
};
use tickmark_tables::{
    access::Watch,
    changes::{Checking, check_file, first_columns, sent},
    envelope::{BESIDE_ENDING, Envelope, Input, check, input_hash, seal},
    hash::hash_table,
    list, registry,
};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{evidence::schedule_of, saved};

const CONTROL: &str = "control_id,cde_id,title,owner,frequency,time_zone,effective_from\n\
                       CTL-1,CDE-1,Fares,a@example.org,every 6 hours,Europe/Warsaw,2026-07-01\n";

static POPULATION: LazyLock<Population> = LazyLock::new(|| {
    let schedule = schedule_of(registry::read("controls.csv", CONTROL.as_bytes(), 1).unwrap().definitions).unwrap();
    let period = Period::Quarter(2026, 3);
    Population::derive(Basis {
        control: "CTL-1".parse().unwrap(),
        period,
        freeze: format!("1.1.{}", Digest::default()).parse().unwrap(),
        sealed_by: Time::MAX,
        window: schedule.window(period.days(FiscalCalendar::default())),
        schedule,
        runs: Vec::new(),
        follow_ups: Vec::new(),
        delegations: Vec::new(),
        overlay: Default::default(),
        rule_sets: Default::default(),
    })
    .unwrap()
});

static CHANGES: LazyLock<RowChanges> =
    LazyLock::new(|| RowChanges { key: vec!["TRIP_ID".into()], clear: vec!["*".into()], ..Default::default() });

pub fn registry(bytes: &[u8]) {
    // Without an ending, the content decides the format.
    if let Ok(read) = registry::read("controls", bytes, 1) {
        assert!(read.definitions.into_iter().all(|it| schedule_of(vec![it]).is_some()));
    }
}

/// A company's own matrix, as `controls import` plans it: for a new archive, and then over its own controls.
pub fn matrix(bytes: &[u8]) {
    let (time_zone, effective_from) = (Some("America/Chicago".into()), Some("2026-01-01".into()));
    let options = registry::Options { time_zone, effective_from, ..Default::default() };
    let now = Some(Time::from_second(1_782_864_000));
    let mut company = registry::Company { quarter_start_month: 1, now, ..Default::default() };
    let Ok(plan) = registry::plan("matrix", bytes, &options, &company) else { return };
    assert!(plan.to_seal().all(|it| schedule_of(vec![it.clone()]).is_some()));
    company.registered.extend(plan.to_seal().map(|it| (it.control_id.clone(), it.clone())));
    let again = registry::plan("matrix", bytes, &options, &company).unwrap();
    assert_eq!(again.to_seal().next(), None, "importing it again changes a control");
}

pub fn list(bytes: &[u8]) {
    let ids = list::read(bytes, &POPULATION, None).unwrap_or_default();
    assert!(ids.iter().all(|id| POPULATION.item(id).is_some()));
}

/// A sheet's XML, as changed bytes of a ZIP would only fail its checksums.
pub fn workbook(sheet: &[u8]) {
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind: String, to: &str| {
        format!(r#"<Relationships><Relationship Id="r" Type="{kind}" Target="{to}"/></Relationships>"#)
    };
    let book = format!(r#"<workbook xmlns:r="{kind}"><sheets><sheet name="S" r:id="r"/></sheets></workbook>"#);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in [
        ("_rels/.rels", link(format!("{kind}/officeDocument"), "xl/workbook.xml").as_bytes()),
        ("xl/workbook.xml", book.as_bytes()),
        ("xl/_rels/workbook.xml.rels", link(format!("{kind}/worksheet"), "worksheets/s.xml").as_bytes()),
        ("xl/sharedStrings.xml", b"<sst><si><t>CTL-1/2026-07-01T04:00:00Z</t></si></sst>"),
        ("xl/styles.xml", br#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#),
        ("xl/worksheets/s.xml", sheet),
    ] {
        zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    let bytes = zip.finish().unwrap().into_inner();
    registry(&bytes);
    matrix(&bytes);
    list(&bytes);
}

pub fn table(bytes: &[u8]) {
    let path = saved("table", bytes);
    let key = first_columns(&path).unwrap_or_default().into_iter().take(1);
    let _ = hash_table(&path, &Vec::from_iter(key), &[]);
}

pub fn changes(bytes: &[u8]) {
    let _ = check_file(&saved("FARES__ct", bytes), &CHANGES, None);
}

/// The text of a batch, as `emit --server` sends it.
pub fn batch(bytes: &[u8]) {
    let mut packed = GzEncoder::new(Vec::new(), Compression::none());
    packed.write_all(bytes).unwrap();
    if let Ok((_, batch)) = sent::read::<Invalid>(&packed.finish().unwrap()[..], |_| Ok(&*CHANGES)) {
        let _ = Checking::new(&batch).finish();
    }
}

pub fn access(bytes: &[u8]) {
    let (buckets, index) = (vec!["evidence".into()], vec!["audit.evidence_index".into()]);
    let watch = Watch { buckets, index, portal: vec!["portal".into()], ..Watch::default() }.checked().unwrap();
    if let Ok(Some(log)) = tickmark_tables::access::read(&saved("log", bytes), &watch) {
        log.spans();
    }
}

/// Whatever takes an envelope is then intact, and has the content that it had.
pub fn envelope(bytes: &[u8]) {
    for ending in ["json", "yaml", "md"] {
        let path = saved(ending, bytes);
        let before = check(&path).unwrap().content_hash;
        let inputs = vec![Input { name: None, hash: before.clone() }];
        let (job_id, input_hash) = (Some("job".into()), Some(input_hash(&inputs)));
        let fill = |_: Option<&Envelope>, hash| Envelope {
            job_id,
            input_hash,
            inputs,
            output_hash: Some(hash),
            ..Envelope::default()
        };
        if seal(&path, false, fill).is_ok() {
            let after = check(&path).unwrap();
            assert_eq!((after.content_hash, after.edits), (before, Vec::new()), "as {ending}");
        }
        let _ = std::fs::remove_file(format!("{}{BESIDE_ENDING}", path.display()));
    }
}
