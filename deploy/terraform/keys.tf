# HMAC and signing keys cannot rotate in place, so each rotation adds one. Old keys stay enabled, to check what they made.

locals {
  every_purpose = {
    records  = { spec = "HMAC_256", count = var.key_generations.records, users = local.writers }
    logs     = { spec = "ECC_NIST_P256", count = var.key_generations.logs, users = local.writers }
    trail    = { spec = "ECC_NIST_P256", count = var.key_generations.trail, users = concat(local.writers, [local.role.portal]) }
    sessions = { spec = "HMAC_256", count = 1, users = concat(local.writers, [local.role.portal]) }
    # Whoever signs with it can make every witness refuse the archive for good.
    submission = { spec = "ECC_NIST_EDWARDS25519", count = var.submission_key ? 1 : 0, users = local.writers }
  }
  purposes = { for purpose, it in local.every_purpose : purpose => it if it.count > 0 }
  keys = merge([
    for purpose, it in local.purposes : {
      # The one before the newest is in use until `keys rotate` has run.
      for n in range(1, it.count + 1) : "${purpose}-${n}" => merge(it, { purpose = purpose, is_retired = n < it.count - 1 })
    }
  ]...)
  key_arns = {
    for purpose, _ in local.purposes :
    purpose => [for name, key in local.keys : aws_kms_key.this[name].arn if key.purpose == purpose]
  }
  newest_key = { for purpose, it in local.purposes : purpose => aws_kms_key.this["${purpose}-${it.count}"].arn }

  every_key = [
    { Sid = "RolesPoliciesApply", Effect = "Allow", Principal = { AWS = local.root }, Action = ["kms:*"], Resource = "*" },
    # Without its key, evidence cannot be read or checked, however well it is locked.
    merge(local.deny_all, { Sid = "NoDeletion", Action = ["kms:ScheduleKeyDeletion"], Resource = "*" }),
    merge(local.deny_all, {
      Sid       = "OnlyAdminsConfigure"
      Action    = ["kms:PutKeyPolicy", "kms:DisableKey", "kms:CreateGrant"]
      Resource  = "*"
      Condition = { ArnNotEquals = { "aws:PrincipalArn" = local.admins } }
    }),
  ]
}

resource "aws_kms_key" "this" {
  for_each                 = local.keys
  description              = "Tickmark: ${each.key}"
  customer_master_key_spec = each.value.spec
  key_usage                = each.value.spec == "HMAC_256" ? "GENERATE_VERIFY_MAC" : "SIGN_VERIFY"
  deletion_window_in_days  = 30
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(local.every_key, [merge(
      local.deny_all,
      { Sid = "OnlyItsUsersSign", Action = ["kms:GenerateMac", "kms:Sign"], Resource = "*" },
      each.value.is_retired ? {} : { Condition = { ArnNotEquals = { "aws:PrincipalArn" = each.value.users } } },
    )])
  })
  lifecycle {
    prevent_destroy = true
  }
}

# For people. Tickmark follows an alias once, and keeps the key's ARN.
resource "aws_kms_alias" "this" {
  for_each      = local.purposes
  name          = "alias/${var.name}-${each.key}"
  target_key_id = local.newest_key[each.key]
}

resource "aws_kms_key" "storage" {
  for_each                = local.copies
  region                  = each.value
  description             = "Tickmark: encrypts the ${each.key} bucket"
  enable_key_rotation     = true
  deletion_window_in_days = 30
  policy                  = jsonencode({ Version = "2012-10-17", Statement = local.every_key })
  lifecycle {
    prevent_destroy = true
  }
}
