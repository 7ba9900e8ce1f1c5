//! A bucket's settings, judged. Nothing here changes them.

use std::error::Error as Cause;

use aws_sdk_s3::{
    error::{ProvideErrorMetadata, SdkError},
    types::{
        BucketVersioningStatus, ObjectLockEnabled, ObjectLockRetentionMode, ReplicationRule, ReplicationRuleStatus,
        ServerSideEncryption,
    },
};
use tickmark_evidence::Time;

use super::{
    LAG_LIMIT, Lag, S3, failed,
    fault::{code, status},
    replica::LAG_FIX,
    run,
};
use crate::posture::{Check, Subject};

/// A setting could not be read.
type Unread = Box<Check>;

impl S3 {
    /// `years` is the least that evidence is kept.
    pub fn posture(&self, years: u8, now: Time) -> Vec<Check> {
        let mut checks = vec![self.versioning(), self.lock_default(Subject("lock default"), years), self.encryption()];
        checks.push(self.replication());
        checks.extend(self.replica.as_ref().map(|replica| replica.lock_default(Subject("replica's lock"), years)));
        checks.extend(self.replica.as_ref().map(|_| Ok(self.lag(now))));
        checks.extend([self.public_access(), self.logging()]);
        checks.into_iter().map(|check| check.unwrap_or_else(|unread| *unread)).collect()
    }

    /// `None` if S3 says, by the error `absent`, that the bucket has no such setting.
    fn setting<T: Send + 'static, E: ProvideErrorMetadata + Cause + Send + 'static>(
        &self,
        subject: Subject,
        (permission, absent): (&str, Option<&str>),
        request: impl Future<Output = Result<T, SdkError<E>>> + Send + 'static,
    ) -> Result<Option<T>, Unread> {
        let url = format!("s3://{}", self.bucket);
        let error = match run(&url, async { Ok(request.await) }).map_err(|error| subject.failed(error))? {
            Ok(answer) => return Ok(Some(answer)),
            Err(error) if absent == Some(code(&error)) => return Ok(None),
            Err(error) => error,
        };
        Err(Box::new(match (status(&error), code(&error)) {
            (_, "AccessDenied") => subject.unchecked("access is denied", format!("allow s3:{permission} on {url}")),
            (Some(501), _) => {
                subject.unchecked("this server has no such setting", "check it by the server's own means")
            }
            _ => subject.failed(failed(&url, &error)),
        }))
    }

    /// A command of the AWS CLI on this bucket.
    fn command(&self, name: &str, arguments: &str) -> String {
        format!("aws s3api {name} --bucket {} {arguments}", self.bucket)
    }

    fn versioning(&self) -> Result<Check, Unread> {
        let (it, request) = (Subject("versioning"), self.client.get_bucket_versioning().bucket(&self.bucket));
        Ok(match self.setting(it, ("GetBucketVersioning", None), request.send())?.and_then(|answer| answer.status) {
            Some(BucketVersioningStatus::Enabled) => it.ok("enabled"),
            _ => it.problem(
                "not enabled, so a put can replace evidence",
                self.command("put-bucket-versioning", "--versioning-configuration Status=Enabled"),
            ),
        })
    }

    fn lock_default(&self, it: Subject, years: u8) -> Result<Check, Unread> {
        let request = self.client.get_object_lock_configuration().bucket(&self.bucket);
        let names = ("GetBucketObjectLockConfiguration", Some("ObjectLockConfigurationNotFoundError"));
        let locks = self.setting(it, names, request.send())?.and_then(|answer| answer.object_lock_configuration);
        let fix = |mode: &str| {
            let rule = format!("'ObjectLockEnabled=Enabled,Rule={{DefaultRetention={{Mode={mode},Years={years}}}}}'");
            let command = self.command("put-object-lock-configuration", &format!("--object-lock-configuration {rule}"));
            format!("{command} (a COMPLIANCE lock cannot be undone)")
        };
        let Some(locks) = locks.filter(|locks| locks.object_lock_enabled == Some(ObjectLockEnabled::Enabled)) else {
            return Ok(it.problem("Object Lock is off, so nothing is locked", fix("COMPLIANCE")));
        };
        let default = locks.rule.and_then(|rule| rule.default_retention);
        let Some((mode, default)) = default.and_then(|default| Some((default.mode.clone()?, default))) else {
            return Ok(it.problem("none, so an object put without a lock of its own stays unlocked", fix("COMPLIANCE")));
        };
        let (days, length) = match default.years.filter(|years| *years > 0) {
            Some(years) => (i64::from(years) * 365, format!("{years} years")),
            None => (default.days.unwrap_or(0).into(), format!("{} days", default.days.unwrap_or(0))),
        };
        Ok(if days < i64::from(years) * 365 {
            it.problem(format!("{mode} for {length}, less than the archive's {years} years"), fix(mode.as_str()))
        } else if mode != ObjectLockRetentionMode::Compliance {
            it.warning(format!("{mode} for {length}, which whoever may bypass it can undo"), fix("COMPLIANCE"))
        } else {
            it.ok(format!("{mode} for {length}"))
        })
    }

    fn encryption(&self) -> Result<Check, Unread> {
        let (it, request) = (Subject("encryption"), self.client.get_bucket_encryption().bucket(&self.bucket));
        let names = ("GetEncryptionConfiguration", Some("ServerSideEncryptionConfigurationNotFoundError"));
        let settings = self.setting(it, names, request.send())?.and_then(|it| it.server_side_encryption_configuration);
        let mut rules = settings.into_iter().flat_map(|settings| settings.rules);
        let default = rules.find_map(|rule| rule.apply_server_side_encryption_by_default).map(|it| it.sse_algorithm);
        let key = self.kms_key.as_deref().unwrap_or("KEY");
        let rule = format!("{{ApplyServerSideEncryptionByDefault={{SSEAlgorithm=aws:kms,KMSMasterKeyID={key}}}}}");
        let fix =
            self.command("put-bucket-encryption", &format!("--server-side-encryption-configuration 'Rules=[{rule}]'"));
        Ok(match default {
            Some(ServerSideEncryption::AwsKms | ServerSideEncryption::AwsKmsDsse) => it.ok("SSE-KMS by default"),
            _ if self.kms_key.is_some() => it.warning("Tickmark's puts ask for SSE-KMS, but the default does not", fix),
            Some(other) => it.warning(format!("{other} by default, so no key policy guards or logs reads"), fix),
            None => it.problem("none by default", fix),
        })
    }

    fn replication(&self) -> Result<Check, Unread> {
        let (it, request) = (Subject("replication"), self.client.get_bucket_replication().bucket(&self.bucket));
        let names = ("GetReplicationConfiguration", Some("ReplicationConfigurationNotFoundError"));
        let settings = self.setting(it, names, request.send())?.and_then(|answer| answer.replication_configuration);
        let rules: Vec<_> = settings.into_iter().flat_map(|settings| settings.rules).filter(copies_every_key).collect();
        let target = |rule: &ReplicationRule| Some(rule.destination()?.bucket.rsplit(':').next()?.to_owned());
        let replica = self.replica.as_ref().map(|replica| replica.bucket.clone());
        let Some(rule) = rules.iter().find(|rule| target(rule) == replica).or(rules.first()) else {
            return Ok(it.problem(
                "no enabled rule copies the whole bucket",
                "add a replication rule with no filter, to a bucket with Object Lock in another region",
            ));
        };
        let (to, sealed) =
            (target(rule), rule.source_selection_criteria().and_then(|it| it.sse_kms_encrypted_objects()));
        let url = format!("s3://{}", to.as_deref().unwrap_or_default());
        Ok(if sealed.is_none_or(|sealed| sealed.status.as_str() != "Enabled") {
            let detail = format!("the rule to {url} leaves out objects that are encrypted with SSE-KMS");
            let fix = "enable SseKmsEncryptedObjects in the rule, and name the replica's key";
            // The bucket's default may be SSE-KMS too, which the check of encryption tells.
            if self.kms_key.is_some() { it.problem(detail, fix) } else { it.warning(detail, fix) }
        } else if to != replica {
            let fix = format!("set replica = \"{url}\" and replica_region under [archive] in tickmark.toml");
            it.warning(format!("to {url}, but reads do not fail over to it"), fix)
        } else {
            it.ok(format!("the whole bucket, to {url}"))
        })
    }

    fn lag(&self, now: Time) -> Check {
        let it = Subject("replica's lag");
        match self.replication_lag(now) {
            Ok(Some(Lag { seconds, key })) if seconds > LAG_LIMIT => {
                it.warning(format!("at least {seconds} s: it lacks {key}"), LAG_FIX)
            }
            Ok(_) => it.ok(format!("within {LAG_LIMIT} s")),
            Err(error) => it.unchecked(error, "allow s3:ListBucketVersions on the replica, and check replica_region"),
        }
    }

    fn public_access(&self) -> Result<Check, Unread> {
        let (it, request) = (Subject("public access"), self.client.get_public_access_block().bucket(&self.bucket));
        let names = ("GetBucketPublicAccessBlock", Some("NoSuchPublicAccessBlockConfiguration"));
        let block = self.setting(it, names, request.send())?.and_then(|it| it.public_access_block_configuration);
        let set = block.map_or([None; 4], |it| {
            [it.block_public_acls, it.ignore_public_acls, it.block_public_policy, it.restrict_public_buckets]
        });
        let names = ["BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"];
        let off: Vec<_> = names.into_iter().zip(set).filter(|(_, set)| *set != Some(true)).map(|it| it.0).collect();
        if off.is_empty() {
            return Ok(it.ok("blocked in all four ways"));
        }
        let all = format!("--public-access-block-configuration {}=true", names.join("=true,"));
        Ok(it.problem(
            format!("the bucket does not set {}", off.join(", ")),
            self.command("put-public-access-block", &all),
        ))
    }

    fn logging(&self) -> Result<Check, Unread> {
        let (it, request) = (Subject("logging"), self.client.get_bucket_logging().bucket(&self.bucket));
        let logging = self.setting(it, ("GetBucketLogging", None), request.send())?.and_then(|it| it.logging_enabled);
        let status = "--bucket-logging-status 'LoggingEnabled={TargetBucket=LOG-BUCKET,TargetPrefix=evidence/}'";
        Ok(match logging.filter(|logging| !logging.target_bucket.is_empty()) {
            Some(logging) => it.ok(format!("server access logs go to s3://{}", logging.target_bucket)),
            None => it.problem("server access logging is off", self.command("put-bucket-logging", status)),
        })
    }
}

#[expect(deprecated, reason = "older rules have their prefix outside the filter")]
fn copies_every_key(rule: &ReplicationRule) -> bool {
    let is_all = |prefix: Option<&str>| prefix.is_none_or(str::is_empty);
    rule.status == ReplicationRuleStatus::Enabled
        && is_all(rule.prefix.as_deref())
        && rule.filter().is_none_or(|it| is_all(it.prefix()) && it.tag().is_none() && it.and().is_none())
}
