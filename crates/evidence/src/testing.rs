//! What the unit tests build their entries from.

use serde_json::{Value, json};

/// `usual`, with the members of `more` laid over it.
pub fn merged<T: serde::de::DeserializeOwned>(mut usual: Value, more: Value) -> T {
    usual.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    serde_json::from_value(usual).unwrap()
}

/// Daily in UTC from 2020 on, but for `more`.
pub fn definition(more: Value) -> crate::definition::Definition {
    let usual = json!({
        "control_id": "C", "cde_id": "D", "title": "", "owner": "o@example.org", "frequency": "daily", "time_zone": "UTC",
        "offset_minutes": 0, "quarter_start_month": 1, "exempt_dates": [], "effective_from": "2020-01-01",
        "follow_up_warnings": false, "regulations": [], "match": [], "requires": [], "keep_row_values": false,
    });
    merged(usual, more)
}
