# What a plan of example.tfvars holds. The provider is a mock, so this shows what the policies say, not how AWS reads them.

mock_provider "aws" {
  override_during = plan
  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }
  mock_resource "aws_kms_key" {
    defaults = { arn = "arn:aws:kms:eu-west-1:111122223333:key/other" }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::111122223333:role/any" }
  }
  mock_resource "aws_s3_bucket" {
    defaults = { arn = "arn:aws:s3:::any" }
  }
  mock_resource "aws_sqs_queue" {
    defaults = { arn = "arn:aws:sqs:eu-west-1:111122223333:any" }
  }
  mock_resource "aws_sns_topic" {
    defaults = { arn = "arn:aws:sns:eu-west-1:111122223333:any" }
  }
  mock_resource "aws_cloudwatch_log_group" {
    defaults = { arn = "arn:aws:logs:eu-west-1:111122223333:log-group:any" }
  }
  mock_resource "aws_cloudwatch_event_rule" {
    defaults = { arn = "arn:aws:events:eu-west-1:111122223333:rule/any" }
  }
  mock_resource "aws_lambda_function" {
    defaults = { arn = "arn:aws:lambda:eu-west-1:111122223333:function:any" }
  }
}

override_resource {
  target          = aws_kms_key.this["trail-1"]
  override_during = plan
  values          = { arn = "arn:aws:kms:eu-west-1:111122223333:key/trail" }
}

override_resource {
  target          = aws_kms_key.this["sessions-1"]
  override_during = plan
  values          = { arn = "arn:aws:kms:eu-west-1:111122223333:key/sessions" }
}

run "defaults" {
  command = plan

  assert {
    error_message = "Both copies are locked in COMPLIANCE mode for seven years."
    condition = alltrue([
      for copy in ["evidence", "replica"] : [
        for it in aws_s3_bucket_object_lock_configuration.this[copy].rule : it.default_retention[0].mode == "COMPLIANCE" && it.default_retention[0].years == 7
      ][0]
    ])
  }

  assert {
    error_message = "The portal writes only under _trail/, and signs only with the trail's key and the cookies'."
    condition = toset(flatten([
      for it in jsondecode(aws_iam_role_policy.this["portal"].policy).Statement : it.Resource
      if it.Effect == "Allow" && length([for action in it.Action : action if !can(regex(":(Get|List|Describe|VerifyMac|Decrypt|GenerateDataKey)", action))]) > 0
      ])) == toset([
      "arn:aws:s3:::example-tickmark-evidence/_trail/*",
      "arn:aws:kms:eu-west-1:111122223333:key/trail",
      "arn:aws:kms:eu-west-1:111122223333:key/sessions",
    ])
  }

  assert {
    error_message = "The policies of the records' and logs' keys do not name the portal."
    condition     = !anytrue([for key in ["records-1", "logs-1"] : strcontains(aws_kms_key.this[key].policy, "-portal")])
  }

  assert {
    error_message = "The auditor only reads, checks and restores."
    condition = alltrue(flatten([
      for it in jsondecode(aws_iam_role_policy.this["auditor"].policy).Statement :
      [for action in it.Action : can(regex(":(Get|List|Describe|VerifyMac|Decrypt|RestoreObject)", action))] if it.Effect == "Allow"
    ]))
  }

  assert {
    error_message = "The auditor has all that `verify` and `retention check` call."
    condition = alltrue([
      for action in ["s3:ListBucket", "s3:ListBucketVersions", "s3:GetObjectVersion", "s3:GetObjectRetention", "kms:Decrypt", "kms:VerifyMac"] :
      anytrue([for it in jsondecode(aws_iam_role_policy.this["auditor"].policy).Statement : it.Effect == "Allow" && contains(it.Action, action)])
    ])
  }

  assert {
    error_message = "Both copies deny deletes and lock bypass to everyone, on no condition."
    condition = alltrue([
      for pair in setproduct(["evidence", "replica"], ["s3:DeleteObject", "s3:DeleteObjectVersion", "s3:BypassGovernanceRetention"]) :
      anytrue([
        for it in jsondecode(aws_s3_bucket_policy.this[pair[0]].policy).Statement :
        it.Effect == "Deny" && it.Principal == "*" && contains(it.Action, pair[1]) && !can(it.Condition)
      ])
    ])
  }

  assert {
    error_message = "The portal has all that `doctor --as-portal` reads."
    condition = alltrue([
      for action in [
        "s3:GetBucketVersioning", "s3:GetBucketObjectLockConfiguration", "s3:GetEncryptionConfiguration", "s3:GetReplicationConfiguration",
        "s3:GetBucketPublicAccessBlock", "s3:GetBucketLogging", "s3:ListBucketVersions", "kms:DescribeKey", "kms:VerifyMac",
      ] :
      anytrue([for it in jsondecode(aws_iam_role_policy.this["portal"].policy).Statement : it.Effect == "Allow" && contains(it.Action, action)])
    ])
  }

  assert {
    error_message = "Only replication writes to the replica."
    condition     = strcontains(aws_s3_bucket_policy.this["replica"].policy, "OnlyReplicationWrites")
  }

  assert {
    error_message = "Failed replications are counted by a statistic that S3 lists for them."
    condition     = aws_cloudwatch_metric_alarm.failures["replication-failed"].statistic == "Sum"
  }

  assert {
    error_message = "CloudWatch takes patterns of 1,024 characters at most."
    condition     = alltrue([for it in aws_cloudwatch_log_metric_filter.this : length(it.pattern) <= 1024])
  }
}

run "failed_over" {
  command = plan
  variables {
    failed_over = true
  }
  override_resource {
    target          = aws_kms_key.storage["replica"]
    override_during = plan
    values          = { arn = "arn:aws:kms:eu-central-1:111122223333:key/replica" }
  }

  assert {
    error_message = "The replica has the bucket's policy, with its own name and key."
    condition = aws_s3_bucket_policy.this["replica"].policy == replace(
      replace(aws_s3_bucket_policy.this["evidence"].policy, "tickmark-evidence", "tickmark-replica"),
      aws_kms_key.storage["evidence"].arn, aws_kms_key.storage["replica"].arn,
    )
  }

  assert {
    error_message = "Each role writes to the replica what it wrote to the bucket, and no longer there, which would fork the logs."
    condition = alltrue([
      for role, place in { portal = "_trail/*", emitter = "*", operator = "*" } : alltrue([
        for written in [flatten([
          for it in jsondecode(aws_iam_role_policy.this[role].policy).Statement : it.Resource
          if it.Effect == "Allow" && length([for action in it.Action : action if can(regex(":(Put|GenerateDataKey)", action))]) > 0
        ])] :
        contains(written, "arn:aws:s3:::example-tickmark-replica/${place}") && contains(written, aws_kms_key.storage["replica"].arn) && !strcontains(join(" ", written), "-evidence")
      ])
    ])
  }

  assert {
    error_message = "The settings name the replica as the archive, with its region."
    condition     = startswith(output.settings, "url = \"s3://example-tickmark-replica\"\nregion = \"${var.replica_region}\"\n")
  }
}

run "seven_years_of_rotation" {
  command = plan
  variables {
    key_generations = { records = 29 }
  }

  assert {
    error_message = "Only the two newest keys of the records can make a MAC."
    condition = [
      for n in range(1, 30) : n if anytrue([
        for it in jsondecode(aws_kms_key.this["records-${n}"].policy).Statement : it.Sid == "OnlyItsUsersSign" && can(it.Condition)
      ])
    ] == [28, 29]
  }
}

run "with_witnesses" {
  command = plan
  variables {
    submission_key = true
    lambda_zip     = "main.tf"
  }
  override_resource {
    target          = aws_kms_key.this["submission-1"]
    override_during = plan
    values          = { arn = "arn:aws:kms:eu-west-1:111122223333:key/submission" }
  }

  assert {
    error_message = "The submission key is Ed25519, and denies signing to all but the emitter and the operator."
    condition = aws_kms_key.this["submission-1"].customer_master_key_spec == "ECC_NIST_EDWARDS25519" && [
      for it in jsondecode(aws_kms_key.this["submission-1"].policy).Statement :
      it.Condition.ArnNotEquals["aws:PrincipalArn"] if it.Sid == "OnlyItsUsersSign"
    ] == [[for role in ["emitter", "operator"] : "arn:aws:iam::111122223333:role/example-tickmark-${role}"]]
  }

  assert {
    error_message = "Only those two roles are allowed to sign with it."
    condition = [
      for role, policy in aws_iam_role_policy.this : role if anytrue([
        for it in jsondecode(policy.policy).Statement : contains(it.Resource, output.keys.submission) if contains(it.Action, "kms:Sign")
      ])
    ] == ["emitter", "operator"]
  }

  assert {
    error_message = "The function is woken often enough for hourly heads."
    condition     = tonumber(regex("^rate\\((\\d+) minutes\\)$", aws_cloudwatch_event_rule.upkeep[0].schedule_expression)[0]) <= 15
  }
}

run "with_the_lambda" {
  command = plan
  variables {
    lambda_zip = "main.tf"
  }

  assert {
    error_message = "The function reads drops from the drop bucket alone."
    condition     = aws_lambda_function.emitter[0].environment[0].variables.TICKMARK_DROP_BUCKET == "example-tickmark-drop"
  }
}

run "a_bad_lock_mode" {
  command = plan
  variables {
    lock_mode = "COMPLIANT"
  }
  expect_failures = [var.lock_mode]
}
