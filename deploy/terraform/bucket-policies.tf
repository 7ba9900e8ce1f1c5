# What the archive's buckets deny holds for every role, present and future.

locals {
  writers = [local.role.emitter, local.role.operator]

  never = {
    for copy, _ in local.copies : copy => [
      {
        # A create-only put succeeds over a delete marker, so even a plain delete is denied.
        Sid      = "NoDeletes"
        Action   = ["s3:DeleteObject", "s3:DeleteObjectVersion", "s3:ReplicateDelete", "s3:BypassGovernanceRetention", "s3:DeleteBucket"]
        Resource = [local.bucket[copy], "${local.bucket[copy]}/*"]
      },
      {
        Sid = "OnlyAdminsConfigure"
        Action = [
          "s3:PutBucketPolicy", "s3:DeleteBucketPolicy", "s3:PutBucketVersioning", "s3:PutBucketObjectLockConfiguration",
          "s3:PutLifecycleConfiguration", "s3:PutReplicationConfiguration", "s3:PutEncryptionConfiguration",
          "s3:PutBucketLogging", "s3:PutBucketPublicAccessBlock",
        ]
        Resource  = [local.bucket[copy]]
        Condition = { ArnNotEquals = { "aws:PrincipalArn" = local.admins } }
      },
      {
        Sid       = "OnlyOperatorsHold"
        Action    = ["s3:PutObjectLegalHold"]
        Resource  = ["${local.bucket[copy]}/*"]
        Condition = { ArnNotEquals = { "aws:PrincipalArn" = [local.role.operator, local.role.replication] } }
      },
    ]
  }

  # A put's own headers replace the bucket's defaults, even with weaker ones. Each of these applies if its header is sent.
  weaker_headers = { for copy, _ in local.copies : copy => {
    NoOtherMode       = { test = "StringNotEquals", key = "s3:object-lock-mode", value = var.lock_mode }
    NoShortLock       = { test = "NumericLessThan", key = "s3:object-lock-remaining-retention-days", value = var.retention_years * 365 - 1 }
    NoOtherEncryption = { test = "StringNotEquals", key = "s3:x-amz-server-side-encryption", value = "aws:kms" }
    NoOtherKey        = { test = "ArnNotEquals", key = "s3:x-amz-server-side-encryption-aws-kms-key-id", value = aws_kms_key.storage[copy].arn }
    NoSendersKey      = { test = "StringLike", key = "s3:x-amz-server-side-encryption-customer-algorithm", value = "*" }
    NoColdStorage     = { test = "StringNotEquals", key = "s3:x-amz-storage-class", value = "STANDARD" }
  } }

  # For a copy that Tickmark writes to.
  live_denials = { for copy, _ in local.copies : copy => concat(
    local.never[copy],
    [
      {
        Sid       = "OnlyTickmarkWrites"
        Action    = ["s3:PutObject", "s3:PutObjectRetention"]
        Resource  = ["${local.bucket[copy]}/*"]
        Condition = { ArnNotEquals = { "aws:PrincipalArn" = concat(local.writers, [local.role.portal]) } }
      },
      {
        Sid         = "PortalWritesOnlyItsTrail"
        Action      = ["s3:PutObject", "s3:PutObjectRetention"]
        NotResource = ["${local.bucket[copy]}/_trail/*"]
        Condition   = { ArnEquals = { "aws:PrincipalArn" = [local.role.portal] } }
      },
      {
        Sid       = "CreateOnly"
        Action    = ["s3:PutObject"]
        Resource  = ["${local.bucket[copy]}/*"]
        Condition = { Null = { "s3:if-none-match" = "true" } }
      },
      {
        # A replica keeps its source's date, so it could pass for a key's oldest version.
        Sid      = "NothingReplicatesIn"
        Action   = ["s3:ReplicateObject"]
        Resource = ["${local.bucket[copy]}/*"]
      },
      {
        Sid       = "NoEndlessLock"
        Action    = ["s3:PutObject", "s3:PutObjectRetention"]
        Resource  = ["${local.bucket[copy]}/*"]
        Condition = { NumericGreaterThan = { "s3:object-lock-remaining-retention-days" = var.longest_retention_years * 366 } }
      },
    ],
    [
      for sid, header in local.weaker_headers[copy] : {
        Sid       = sid
        Action    = ["s3:PutObject"]
        Resource  = ["${local.bucket[copy]}/*"]
        Condition = { Null = { (header.key) = "false" }, (header.test) = { (header.key) = header.value } }
      }
    ],
  ) }

  replica_denials = concat(local.never.replica, [{
    Sid       = "OnlyReplicationWrites"
    Action    = ["s3:PutObject", "s3:ReplicateObject"]
    Resource  = ["${local.bucket.replica}/*"]
    Condition = { ArnNotEquals = { "aws:PrincipalArn" = [local.role.replication] } }
  }])

  deny_all = { Effect = "Deny", Principal = "*" }
  from_cloudtrail = {
    Effect    = "Allow"
    Principal = { Service = "cloudtrail.amazonaws.com" }
    Condition = { StringEquals = { "aws:SourceArn" = local.cloudtrail } }
  }

  bucket_statements = merge(
    {
      # A failover leaves this policy alone, as its bucket may be out of reach. The roles lose their right to write there.
      evidence = [for statement in local.live_denials.evidence : merge(local.deny_all, statement)]
      replica = [
        for statement in { evidence = local.replica_denials, replica = local.live_denials.replica }[local.live] :
        merge(local.deny_all, statement)
      ]
      cloudtrail = [
        merge(local.from_cloudtrail, { Action = "s3:GetBucketAcl", Resource = local.bucket.cloudtrail }),
        merge(local.from_cloudtrail, { Action = "s3:PutObject", Resource = "${local.bucket.cloudtrail}/AWSLogs/${var.account_id}/*" }),
        merge(local.deny_all, { Action = local.never.evidence[0].Action, Resource = [local.bucket.cloudtrail, "${local.bucket.cloudtrail}/*"] }),
      ]
      # A put here seals a run, so it counts as an emitter's token.
      drop = concat(
        [
          for sender, prefix in var.drop_senders :
          { Effect = "Allow", Principal = { AWS = sender }, Action = "s3:PutObject", Resource = "${local.bucket.drop}/${prefix}*" }
        ],
        [merge(local.deny_all, {
          Action    = "s3:PutObject"
          Resource  = "${local.bucket.drop}/*"
          Condition = { ArnNotEquals = { "aws:PrincipalArn" = concat(keys(var.drop_senders), [local.role.operator, local.role.emitter]) } }
        })],
      )
    },
    {
      for copy, _ in local.copies : "${copy}-access-logs" => [
        {
          Effect    = "Allow"
          Principal = { Service = "logging.s3.amazonaws.com" }
          Action    = "s3:PutObject"
          Resource  = "${local.bucket["${copy}-access-logs"]}/${copy}/*"
          Condition = { ArnEquals = { "aws:SourceArn" = local.bucket[copy] }, StringEquals = { "aws:SourceAccount" = var.account_id } }
        },
        merge(local.deny_all, { Action = ["s3:DeleteObject", "s3:DeleteObjectVersion"], Resource = "${local.bucket["${copy}-access-logs"]}/*" }),
      ]
    },
  )
}

resource "aws_s3_bucket_policy" "this" {
  for_each   = local.buckets
  region     = each.value
  bucket     = aws_s3_bucket.this[each.key].id
  depends_on = [aws_s3_bucket_public_access_block.this]
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(local.bucket_statements[each.key], [merge(local.deny_all, {
      Sid       = "OnlyTls"
      Action    = ["s3:*"]
      Resource  = [local.bucket[each.key], "${local.bucket[each.key]}/*"]
      Condition = { Bool = { "aws:SecureTransport" = "false", "aws:PrincipalIsAWSService" = "false" } }
    })])
  })
}
