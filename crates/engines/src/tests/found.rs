//! What fuzzing found.

use super::*;
use crate::clean_message;

#[test]
fn a_key_after_a_quoted_value_is_removed_too() {
    assert_eq!(clean_message("insert of 'x' failed: Key (name)=(Zofia) exists"), "insert of [removed]");
    assert_eq!(clean_message("saw 'x' and then 'Zofia Now"), "saw [removed]");
}

#[test]
fn a_secret_that_shows_only_once_a_message_is_tidied_is_masked() {
    assert_eq!(clean_message("sent Bearer \t hunter2"), "sent Bearer [removed]");
}

#[test]
fn an_events_runs_keep_their_order_when_sent() {
    assert_survives_sending(&read(include_bytes!("found/two_runs_in_one_event.json"), None).unwrap());
}
