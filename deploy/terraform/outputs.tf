output "init" {
  description = "Run this once, in the operator's role, with your company's name."
  value = join(" ", [
    "AWS_REGION=${var.region} tickmark init --company NAME --archive s3://${aws_s3_bucket.this["evidence"].bucket}",
    "--lock-mode ${lower(var.lock_mode)} --retention-years ${var.retention_years}",
    "--mac-key ${local.newest_key.records} --log-key ${local.newest_key.logs}",
    "--trail-key ${local.newest_key.trail} --session-key ${local.newest_key.sessions}",
  ])
}

output "settings" {
  description = "What to add to tickmark.toml, which ends with the table [archive] after init. After a failover, its start replaces that table's url and replica."
  value       = <<-TOML
    ${var.failed_over ? "url" : "replica"} = "s3://${aws_s3_bucket.this["replica"].bucket}"
    ${var.failed_over ? "region" : "replica_region"} = "${var.replica_region}"

    [access]
    buckets = ${jsonencode([for copy, _ in local.copies : aws_s3_bucket.this[copy].bucket])}
    portal = ${jsonencode([local.role.portal])}
    emitter = ${jsonencode([local.role.emitter, local.role.replication])}
  TOML
}

output "keys" {
  description = "The newest key of each purpose, for tickmark keys rotate and witness log."
  value       = local.newest_key
}

output "roles" {
  description = "The ARN of each role."
  value       = { for name, role in aws_iam_role.this : name => role.arn }
}

output "buckets" {
  description = "The name of each bucket."
  value       = { for name, bucket in aws_s3_bucket.this : name => bucket.bucket }
}

output "emitter_url" {
  description = "For emitter_url in tickmark.toml, and for tickmark emit --server."
  value       = one(aws_lambda_function_url.emitter[*].function_url)
}

output "alarms" {
  description = "The SNS topic to subscribe a pager to."
  value       = aws_sns_topic.alarms.arn
}
