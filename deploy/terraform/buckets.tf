resource "aws_s3_bucket" "this" {
  for_each = local.buckets
  region   = each.value
  bucket   = "${var.name}-${each.key}"
  # S3 delivers no access logs to a locked bucket.
  object_lock_enabled = contains(local.locked, each.key)
  lifecycle {
    prevent_destroy = true
  }
}

locals {
  locked = ["evidence", "replica", "cloudtrail"]
}

resource "aws_s3_bucket_versioning" "this" {
  for_each = local.buckets
  region   = each.value
  bucket   = aws_s3_bucket.this[each.key].id
  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_public_access_block" "this" {
  for_each                = local.buckets
  region                  = each.value
  bucket                  = aws_s3_bucket.this[each.key].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_ownership_controls" "this" {
  for_each = local.buckets
  region   = each.value
  bucket   = aws_s3_bucket.this[each.key].id
  rule {
    object_ownership = "BucketOwnerEnforced"
  }
}

resource "aws_s3_bucket_object_lock_configuration" "this" {
  for_each   = toset(local.locked)
  region     = local.buckets[each.key]
  bucket     = aws_s3_bucket.this[each.key].id
  depends_on = [aws_s3_bucket_versioning.this]
  rule {
    default_retention {
      mode  = var.lock_mode
      years = var.retention_years
    }
  }
}

# The other buckets take S3's own keys: access logs allow no other, and senders then need no grant on ours.
resource "aws_s3_bucket_server_side_encryption_configuration" "this" {
  for_each = local.buckets
  region   = each.value
  bucket   = aws_s3_bucket.this[each.key].id
  rule {
    bucket_key_enabled = contains(keys(local.copies), each.key)
    apply_server_side_encryption_by_default {
      sse_algorithm     = contains(keys(local.copies), each.key) ? "aws:kms" : "AES256"
      kms_master_key_id = contains(keys(local.copies), each.key) ? aws_kms_key.storage[each.key].arn : null
    }
  }
}

resource "aws_s3_bucket_logging" "this" {
  for_each      = local.copies
  region        = each.value
  bucket        = aws_s3_bucket.this[each.key].id
  target_bucket = aws_s3_bucket.this["${each.key}-access-logs"].id
  target_prefix = "${each.key}/"
  depends_on    = [aws_s3_bucket_policy.this]
}

# No rule expires anything here: expiry hides locked objects behind delete markers, whatever the bucket's policy says.
resource "aws_s3_bucket_lifecycle_configuration" "archive" {
  for_each   = local.copies
  region     = each.value
  bucket     = aws_s3_bucket.this[each.key].id
  depends_on = [aws_s3_bucket_versioning.this]
  rule {
    id     = "large-attachments"
    status = "Enabled"
    filter {
      and {
        prefix                   = "_attachments/"
        object_size_greater_than = var.deep_archive_above_bytes
      }
    }
    transition {
      days          = 365
      storage_class = "DEEP_ARCHIVE"
    }
  }
}

# The emitter deletes what it has sealed. What it could not seal outlasts the queue of failed events by a fortnight.
resource "aws_s3_bucket_lifecycle_configuration" "drop" {
  bucket     = aws_s3_bucket.this["drop"].id
  depends_on = [aws_s3_bucket_versioning.this]
  rule {
    id     = "forget"
    status = "Enabled"
    filter {}
    expiration {
      days = 28
    }
    noncurrent_version_expiration {
      noncurrent_days = 28
    }
    abort_incomplete_multipart_upload {
      days_after_initiation = 1
    }
  }
}

resource "aws_s3_bucket_replication_configuration" "this" {
  bucket     = aws_s3_bucket.this["evidence"].id
  role       = aws_iam_role.this["replication"].arn
  depends_on = [aws_s3_bucket_object_lock_configuration.this, aws_iam_role_policy.this]
  rule {
    id     = "everything"
    status = "Enabled"
    filter {}
    delete_marker_replication {
      status = "Disabled"
    }
    source_selection_criteria {
      sse_kms_encrypted_objects {
        status = "Enabled"
      }
    }
    destination {
      bucket = aws_s3_bucket.this["replica"].arn
      encryption_configuration {
        replica_kms_key_id = aws_kms_key.storage["replica"].arn
      }
      replication_time {
        status = "Enabled"
        time {
          minutes = 15
        }
      }
      metrics {
        status = "Enabled"
        event_threshold {
          minutes = 15
        }
      }
    }
  }
}
