//! What is left of error messages.

use crate::{message, secrets};

#[test]
fn no_cell_survives_however_it_is_quoted() {
    for text in [
        "Conversion Error: Could not convert string 'Zofia O'Zofia' to INT32\nLINE 1: select Zofia",
        "invalid input syntax for type integer: \"Zofia\"",
        "duplicate key value violates unique constraint\nDETAIL:  Key (name)=(Zofia) already exists.",
        "100038 (22018): Numeric value '4711' is not recognized",
        "Bad int64 value: Zofia",
        "TypeError: Could not convert ZofiaZofia\nZofia is in the table Zofia to numeric",
        "Type INT64 with value 4711 can't be cast",
        "Zofia",
    ] {
        let cleaned = message::without_values(text);
        assert!(!cleaned.contains("Zofia") && !cleaned.contains("4711") && !cleaned.is_empty(), "{cleaned}");
        assert_eq!(message::without_values(&cleaned), cleaned);
    }
}

#[test]
fn the_cause_survives() {
    let text = "Error: The column \"tip_amount\" in BatchData does not exist.";
    assert_eq!(message::without_values(text), text);
    assert_eq!(message::without_names(text), "Error: The column [removed] in BatchData does not exist.");
    assert_eq!(message::without_values("Bad int64 value: Zofia Nowak"), "Bad int64 value: [removed]");
}

#[test]
fn a_written_message_loses_only_what_it_quotes() {
    for (text, cleaned) in [
        ("The ledger's export didn't arrive by 06:00", "The ledger's export didn't arrive by 06:00"),
        ("column \"net\" holds 'Zofia O'Brien' in row 3", "column \"net\" holds [removed] in row 3"),
        ("Key (name)=(Zofia Nowak) exists", "Key [removed]"),
    ] {
        assert_eq!(message::without_quoted(text), cleaned);
        assert_eq!(message::without_quoted(cleaned), cleaned);
    }
}

#[test]
fn credentials_are_masked() {
    for text in ["password: hunter2", "{'api_key': 'a hunter2'}", "Authorization: Bearer hunter2", "PWD=hunter2;x"] {
        let masked = secrets::mask_message(text);
        assert!(!masked.contains("hunter2"), "{masked}");
        assert_eq!(secrets::mask_message(&masked), masked);
    }
}

#[test]
fn escapes_are_stripped() {
    assert_eq!(message::without_escapes("\x1b[31;1mred\x1b[0m\r\n\0"), "red\n");
}
