# An AWS account that holds the evidence and nothing else. See docs/deploy.md.
# It is validated and tested against a mock provider, and has never been applied to a real account.

terraform {
  required_version = ">= 1.11"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

provider "aws" {
  region              = var.region
  allowed_account_ids = [var.account_id]
  default_tags {
    tags = { application = "tickmark" }
  }
}

data "aws_partition" "this" {}

# ARNs are spelt out, as the policies of roles, keys and buckets name each other.
locals {
  arn  = "arn:${data.aws_partition.this.partition}"
  root = "${local.arn}:iam::${var.account_id}:root"
  role = {
    for role in ["emitter", "portal", "auditor", "operator", "replication"] :
    role => "${local.arn}:iam::${var.account_id}:role/${var.name}-${role}"
  }
  admins = concat(var.admin_arns, [local.root])

  # The copy that Tickmark writes to.
  live = var.failed_over ? "replica" : "evidence"

  # The two copies of the archive.
  copies = { evidence = var.region, replica = var.replica_region }
  buckets = merge(
    local.copies,
    { for copy, region in local.copies : "${copy}-access-logs" => region },
    { cloudtrail = var.region, drop = var.region },
  )
  bucket = { for bucket, _ in local.buckets : bucket => "${local.arn}:s3:::${var.name}-${bucket}" }
}
