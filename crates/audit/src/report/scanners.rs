//! Tells the routine checks of a bucket from visits to its evidence, by what no caller can choose.
//!
//! Anyone can name a role, a session or a user agent. AWS itself says what was done, and which service called.

use tickmark_evidence::direct::Event;

/// Those that inspect buckets unasked, without `.amazonaws.com`. Others, like Athena, read on somebody's behalf.
const SERVICES: &str = "access-analyzer auditmanager cloudtrail config guardduty inspector2 macie \
    malware-protection.guardduty resource-explorer-2 securityhub storage-lens.s3 support trustedadvisor";
/// What follows `REST.GET.` in an S3 server access log. An object's own `ACL` is told by its control.
const SETTINGS: &str = "ACCELERATE ACL ANALYTICS BUCKETPOLICY CORS ENCRYPTION INTELLIGENT_TIERING INVENTORY LIFECYCLE \
    LOCATION LOGGING_STATUS METRICS NOTIFICATION OBJECT_LOCK_CONFIGURATION OWNERSHIP_CONTROLS POLICY_STATUS \
    PUBLIC_ACCESS_BLOCK REPLICATION REQUEST_PAYMENT TAGGING VERSIONING WEBSITE";

fn lists(list: &str, word: Option<&str>) -> bool {
    list.split(' ').any(|it| Some(it) == word)
}

/// A read that one of AWS's scanners made as itself, or under the role that AWS made for it.
pub(super) fn is_of_a_scanner(Event { who, address, write, .. }: &Event) -> bool {
    let Some(caller) = address else { return false };
    let role = who.strip_prefix("arn:").and_then(|it| it.splitn(5, ':').nth(4));
    let is_itself = who == caller || role.is_some_and(|it| it.starts_with("assumed-role/AWSServiceRoleFor"));
    !write && is_itself && lists(SERVICES, caller.strip_suffix(".amazonaws.com"))
}

/// A look at the bucket's settings, which shows no object nor its name.
pub(super) fn is_of_settings(Event { action, write, control_id, .. }: &Event) -> bool {
    let is_setting = action.starts_with("GetBucket")
        || action.trim_end_matches('s').ends_with("Configuration")
        || lists("HeadBucket ListTagsForResource REST.HEAD.BUCKET", Some(action))
        || lists(SETTINGS, action.strip_prefix("REST.GET."));
    is_setting && !write && control_id.is_none()
}
