# CloudTrail, with the reads and writes of objects that `tickmark access import` takes, and the alarms.

locals {
  cloudtrail = "${local.arn}:cloudtrail:${var.region}:${var.account_id}:trail/${var.name}"
}

resource "aws_cloudtrail" "this" {
  name                       = var.name
  s3_bucket_name             = aws_s3_bucket.this["cloudtrail"].id
  is_multi_region_trail      = true
  enable_log_file_validation = true
  cloud_watch_logs_group_arn = "${aws_cloudwatch_log_group.cloudtrail.arn}:*"
  cloud_watch_logs_role_arn  = aws_iam_role.cloudtrail.arn
  depends_on                 = [aws_s3_bucket_policy.this, aws_iam_role_policy.cloudtrail]

  # Every use of a key is a management event.
  advanced_event_selector {
    name = "management"
    field_selector {
      field  = "eventCategory"
      equals = ["Management"]
    }
  }
  advanced_event_selector {
    name = "objects"
    field_selector {
      field  = "eventCategory"
      equals = ["Data"]
    }
    field_selector {
      field  = "resources.type"
      equals = ["AWS::S3::Object"]
    }
    field_selector {
      field       = "resources.ARN"
      starts_with = [for name in ["evidence", "replica", "drop"] : "${local.bucket[name]}/"]
    }
  }
}

# Only for the alarms: the bucket keeps the events.
resource "aws_cloudwatch_log_group" "cloudtrail" {
  name              = "/${var.name}/cloudtrail"
  retention_in_days = 30
}

resource "aws_iam_role" "cloudtrail" {
  name = "${var.name}-cloudtrail"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "cloudtrail.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "cloudtrail" {
  name = "deliver"
  role = aws_iam_role.cloudtrail.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
      Resource = "${aws_cloudwatch_log_group.cloudtrail.arn}:*"
    }]
  })
}

resource "aws_sns_topic" "alarms" {
  name = "${var.name}-alarms"
}

resource "aws_sns_topic_subscription" "alarms" {
  for_each  = var.alarm_emails
  topic_arn = aws_sns_topic.alarms.arn
  protocol  = "email"
  endpoint  = each.key
}

locals {
  issuer = "$.userIdentity.sessionContext.sessionIssuer.arn"

  # Each counts the events that have one of `names`, and for which `and` holds.
  watched = {
    key-used-by-a-person = {
      about = "Someone other than the emitter and the portal signed with a key. An operator's commands do so too: ask who ran what."
      names = ["Sign", "GenerateMac"]
      and   = ["(${local.issuer} NOT EXISTS) || ((${local.issuer} != \"${local.role.emitter}\") && (${local.issuer} != \"${local.role.portal}\"))"]
      above = 0
    }
    key-use-denied = {
      about = "Someone tried to sign with a key that is not theirs, as a captured portal would. So does tickmark doctor, when it tests the portal."
      names = ["Sign", "GenerateMac"]
      and   = ["$.errorCode = \"AccessDenied*\""]
      above = 0
    }
    key-used-heavily = {
      about = "Far more records were signed than usual. Unless this is a back-fill, revoke the sender's token."
      names = ["GenerateMac"]
      and   = []
      above = var.macs_an_hour
    }
    key-changed = {
      about = "A key's policy or state was changed. A deleted key leaves evidence unreadable or unchecked for good."
      names = ["PutKeyPolicy", "DisableKey", "ScheduleKeyDeletion", "CreateGrant", "UpdateAlias"]
      and   = []
      above = 0
    }
    safeguard-changed = {
      about = "A bucket's settings, a role, the emitter's code or CloudTrail was changed."
      names = [
        "PutBucketPolicy", "DeleteBucketPolicy", "PutBucketLifecycle", "PutBucketReplication", "DeleteBucketReplication",
        "PutObjectLockConfiguration", "PutBucketObjectLockConfiguration", "PutBucketEncryption", "PutBucketLogging",
        "UpdateAssumeRolePolicy", "PutRolePolicy", "AttachRolePolicy", "UpdateFunction*",
        "StopLogging", "DeleteTrail", "UpdateTrail", "PutEventSelectors", "CloseAccount",
      ]
      and   = []
      above = 0
    }
  }
}

resource "aws_cloudwatch_log_metric_filter" "this" {
  for_each       = local.watched
  name           = each.key
  log_group_name = aws_cloudwatch_log_group.cloudtrail.name
  pattern = format("{ (%s) }", join(") && (", concat(
    [join(" || ", [for name in each.value.names : "($.eventName = \"${name}\")"])],
    each.value.and,
  )))
  metric_transformation {
    namespace = var.name
    name      = each.key
    value     = "1"
  }
}

resource "aws_cloudwatch_metric_alarm" "watched" {
  for_each            = local.watched
  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.about
  namespace           = var.name
  metric_name         = aws_cloudwatch_log_metric_filter.this[each.key].metric_transformation[0].name
  statistic           = "Sum"
  period              = each.value.above == 0 ? 300 : 3600
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = each.value.above
  treat_missing_data  = "notBreaching"
  alarm_actions       = [aws_sns_topic.alarms.arn]
}

locals {
  failures = {
    replication-failed = {
      about      = "Objects did not reach the replica, and S3 does not try them again by itself."
      namespace  = "AWS/S3"
      metric     = "OperationsFailedReplication"
      statistic  = "Sum"
      dimensions = { SourceBucket = "${var.name}-evidence", DestinationBucket = "${var.name}-replica", RuleId = "everything" }
    }
    event-failed = {
      about      = "A dropped file was not sealed, or the upkeep failed. The queue holds the event and its error."
      namespace  = "AWS/SQS"
      metric     = "ApproximateNumberOfMessagesVisible"
      statistic  = "Maximum"
      dimensions = { QueueName = aws_sqs_queue.failed.name }
    }
  }
}

resource "aws_cloudwatch_metric_alarm" "failures" {
  for_each            = local.failures
  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.about
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = each.value.dimensions
  statistic           = each.value.statistic
  period              = 300
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = 0
  treat_missing_data  = "notBreaching"
  alarm_actions       = [aws_sns_topic.alarms.arn]
}
