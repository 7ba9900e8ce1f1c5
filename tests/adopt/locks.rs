//! The locks of records that are adopted in place.

use aws_sdk_s3::{primitives::DateTime, types::ObjectLockRetention};
use serde_json::json;
use tickmark_archive::Clock;

use super::{
    id,
    services::{fill, key},
};
use crate::{
    s3::{self, call, client},
    services::minio,
};

#[test]
fn an_adopted_record_gets_the_full_lock_of_its_regulation_or_is_not_sealed() {
    let ((mut home, bucket), now) = (s3::home(), Clock::default().now());
    fill(&mut home, &bucket);
    home.register("CTL-A", json!({ "regulations": ["EU AI Act"] }));
    let lock = |key: &str, mode: &str| {
        let until = DateTime::from_secs(now.plus_years(1).second());
        let retention = ObjectLockRetention::builder().mode(mode.into()).retain_until_date(until).build();
        call(client(minio()).put_object_retention().bucket(&bucket).key(key).retention(retention).send()).unwrap();
    };
    lock(&key(&id(2)), "COMPLIANCE");
    home.ok(&["adopt", "--control", "CTL-A"]);
    for key in [id(1), id(2)].map(|it| key(&it)) {
        let found = call(client(minio()).get_object_retention().bucket(&bucket).key(&key).send()).unwrap();
        let found = found.retention.unwrap();
        assert_eq!(found.mode.unwrap().as_str(), "COMPLIANCE");
        assert!(found.retain_until_date.unwrap().secs() >= now.plus_years(10).second());
        let version = call(client(minio()).head_object().bucket(&bucket).key(&key).send()).unwrap().version_id;
        assert!(
            call(client(minio()).delete_object().bucket(&bucket).key(&key).set_version_id(version).send()).is_err()
        );
    }

    // MinIO raises GOVERNANCE to COMPLIANCE only with a bypass.
    let weaker = s3::keys(minio(), &bucket).into_iter().find(|it| it.ends_with("_ctl_b.json")).unwrap();
    lock(&weaker, "GOVERNANCE");
    home.run(&["adopt", "--control", "CTL_B"]).exits(2).says(&weaker);
    assert_eq!(home.json(&["verify"])["records"], 12);
}
