locals {
  archive_buckets = [local.bucket.evidence, local.bucket.replica]
  archive_objects = [for bucket in local.archive_buckets : "${bucket}/*"]
  storage_keys    = [for key in aws_kms_key.storage : key.arn]
  through_s3      = { StringEquals = { "kms:ViaService" = [for region in local.copies : "s3.${region}.amazonaws.com"] } }

  may = {
    # A key's oldest version is the object, so every listing is one of versions. Without ListBucket a missing key is a 403.
    list = {
      Action   = ["s3:ListBucket", "s3:ListBucketVersions", "s3:GetBucketObjectLockConfiguration"]
      Resource = local.archive_buckets
    }
    # Without the last two, S3 silently leaves the lock out of its answers.
    read = {
      Action   = ["s3:GetObject", "s3:GetObjectVersion", "s3:GetObjectRetention", "s3:GetObjectLegalHold"]
      Resource = local.archive_objects
    }
    decrypt    = { Action = ["kms:Decrypt"], Resource = local.storage_keys, Condition = local.through_s3 }
    check_macs = { Action = ["kms:VerifyMac"], Resource = local.key_arns.records }

    # A put that carries its lock needs PutObjectRetention, which also extends locks.
    write_trail    = { Action = ["s3:PutObject", "s3:PutObjectRetention"], Resource = ["${local.bucket[local.live]}/_trail/*"] }
    write_evidence = { Action = ["s3:PutObject", "s3:PutObjectRetention"], Resource = ["${local.bucket[local.live]}/*"] }
    encrypt        = { Action = ["kms:GenerateDataKey"], Resource = [aws_kms_key.storage[local.live].arn], Condition = local.through_s3 }
    sign_trail     = { Action = ["kms:Sign"], Resource = local.key_arns.trail }
    sign_logs      = { Action = ["kms:Sign"], Resource = local.key_arns.logs }
    sign_records   = { Action = ["kms:GenerateMac"], Resource = local.key_arns.records }
    sign_cookies   = { Action = ["kms:GenerateMac"], Resource = local.key_arns.sessions }
    submit         = { Action = ["kms:Sign"], Resource = lookup(local.key_arns, "submission", []) }

    # For `doctor`, `init` and `keys rotate`.
    inspect_buckets = {
      Action = [
        "s3:GetBucketVersioning", "s3:GetEncryptionConfiguration", "s3:GetReplicationConfiguration", "s3:GetBucketLogging",
        "s3:GetBucketPublicAccessBlock",
      ]
      Resource = local.archive_buckets
    }
    inspect_keys = {
      Action   = ["kms:DescribeKey", "kms:GetPublicKey"]
      Resource = concat(flatten(values(local.key_arns)), local.storage_keys)
    }

    # An auditor also reads for herself what the policies deny.
    inspect_policies = { Action = ["s3:GetBucketPolicy", "s3:GetLifecycleConfiguration"], Resource = local.archive_buckets }

    restore = { Action = ["s3:RestoreObject"], Resource = [for bucket in local.archive_buckets : "${bucket}/_attachments/*"] }
    hold    = { Action = ["s3:PutObjectLegalHold"], Resource = ["${local.bucket[local.live]}/*"] }
    read_access_logs = {
      Action = ["s3:ListBucket", "s3:GetObject"]
      Resource = flatten([
        for name in ["cloudtrail", "evidence-access-logs", "replica-access-logs"] : [local.bucket[name], "${local.bucket[name]}/*"]
      ])
    }
    read_drops = {
      Action   = ["s3:ListBucket", "s3:ListBucketVersions", "s3:GetObject", "s3:GetObjectVersion"]
      Resource = [local.bucket.drop, "${local.bucket.drop}/*"]
    }
    forget_drops = { Action = ["s3:DeleteObject", "s3:DeleteObjectVersion"], Resource = ["${local.bucket.drop}/*"] }
    note_drops   = { Action = ["s3:PutObject"], Resource = ["${local.bucket.drop}/_sealed/*"] }
    drop_again   = { Action = ["s3:PutObject"], Resource = ["${local.bucket.drop}/*"] }
    read_failed  = { Action = ["sqs:ReceiveMessage", "sqs:DeleteMessage"], Resource = [aws_sqs_queue.failed.arn] }
    queue_failed = { Action = ["sqs:SendMessage"], Resource = [aws_sqs_queue.failed.arn] }
    log          = { Action = ["logs:CreateLogStream", "logs:PutLogEvents"], Resource = ["${aws_cloudwatch_log_group.emitter.arn}:*"] }

    replicate_from = {
      Action = [
        "s3:GetReplicationConfiguration", "s3:ListBucket", "s3:GetObjectVersionForReplication", "s3:GetObjectVersionAcl",
        "s3:GetObjectVersionTagging", "s3:GetObjectRetention", "s3:GetObjectLegalHold",
      ]
      Resource = [local.bucket.evidence, "${local.bucket.evidence}/*"]
    }
    replicate_to = { Action = ["s3:ReplicateObject", "s3:ReplicateTags"], Resource = ["${local.bucket.replica}/*"] }
    encrypt_replica = {
      Action    = ["kms:Encrypt", "kms:GenerateDataKey"]
      Resource  = [aws_kms_key.storage["replica"].arn]
      Condition = local.through_s3
    }
  }

  reader  = ["list", "read", "decrypt", "check_macs"]
  server  = concat(local.reader, local.inspect, ["write_trail", "encrypt", "sign_trail", "sign_cookies"])
  inspect = ["inspect_buckets", "inspect_keys"]
  sealer  = concat(local.server, ["write_evidence", "sign_logs", "sign_records", "read_drops"], var.submission_key ? ["submit"] : [])

  all_roles = {
    portal = {
      may      = local.server
      services = ["ecs-tasks.amazonaws.com"]
      arns     = var.service_arns.portal
    }
    emitter = {
      may      = concat(local.sealer, ["forget_drops", "note_drops", "queue_failed", "log"])
      services = ["ecs-tasks.amazonaws.com", "lambda.amazonaws.com"]
      arns     = var.service_arns.emitter
    }
    # People have a role of their own, so that `access import` shows what they do as direct access.
    operator = {
      may      = concat(local.sealer, ["restore", "hold", "read_access_logs", "drop_again", "read_failed"])
      services = []
      arns     = var.operator_arns
    }
    auditor = {
      may      = concat(local.reader, local.inspect, ["inspect_policies", "restore", "read_access_logs"])
      services = []
      arns     = var.auditor_arns
    }
    replication = {
      may      = ["replicate_from", "replicate_to", "decrypt", "encrypt_replica"]
      services = ["s3.amazonaws.com"]
      arns     = []
    }
  }
  roles = { for name, role in local.all_roles : name => role if length(role.services) + length(role.arns) > 0 }
}

resource "aws_iam_role" "this" {
  for_each = local.roles
  name     = "${var.name}-${each.key}"
  # A whole verification can take hours.
  max_session_duration = 12 * 3600
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for kind, who in { Service = each.value.services, AWS = each.value.arns } :
      { Effect = "Allow", Action = "sts:AssumeRole", Principal = { (kind) = who } } if length(who) > 0
    ]
  })
}

resource "aws_iam_role_policy" "this" {
  for_each = local.roles
  name     = "tickmark"
  role     = aws_iam_role.this[each.key].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [for name in each.value.may : merge({ Effect = "Allow" }, local.may[name])],
      [{
        Effect      = "Deny"
        Action      = ["s3:DeleteObject", "s3:DeleteObjectVersion"]
        NotResource = ["${local.bucket.drop}/*"]
      }],
      [{
        Effect   = "Deny"
        Action   = ["s3:BypassGovernanceRetention", "kms:ScheduleKeyDeletion", "kms:DisableKey"]
        Resource = ["*"]
      }],
    )
  })
}
