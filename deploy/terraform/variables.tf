variable "name" {
  description = "Starts the name of every bucket, key and role, like acme-tickmark. Buckets' names are global."
  type        = string
  validation {
    condition     = can(regex("^[a-z0-9][a-z0-9-]{1,39}$", var.name))
    error_message = "Use 2 to 40 lower-case letters, digits and hyphens."
  }
}

variable "account_id" {
  description = "The evidence account. Terraform refuses to touch any other."
  type        = string
}

variable "region" {
  description = "Where the archive and the keys are."
  type        = string
}

variable "replica_region" {
  description = "Where the archive's copy is."
  type        = string
  validation {
    condition     = var.replica_region != var.region
    error_message = "The replica must be in another region."
  }
}

variable "failed_over" {
  description = "Makes the replica the archive, for good, once the bucket is lost. See docs/deploy.md."
  type        = bool
  default     = false
}

variable "admin_arns" {
  description = "The roles that apply this Terraform. Only they and the root user may change the archive's buckets and the keys."
  type        = list(string)
  validation {
    condition     = length(var.admin_arns) > 0 && alltrue([for arn in var.admin_arns : can(regex(":iam::[0-9]{12}:(role|user)/", arn))])
    error_message = "Name at least the IAM role that you apply this with, by the role's ARN and not a session's."
  }
}

variable "operator_arns" {
  description = "Who may assume the operator's role, to run init, controls import, keys rotate and the like."
  type        = list(string)
  validation {
    condition     = length(var.operator_arns) > 0
    error_message = "Someone must be able to run tickmark init."
  }
}

variable "auditor_arns" {
  description = "Who may assume the auditor's role, which reads every control. With none, the role is not made."
  type        = list(string)
  default     = []
}

variable "service_arns" {
  description = "Roles elsewhere whose workloads may assume the emitter's or the portal's role. ECS tasks of this account always may."
  type        = object({ emitter = optional(list(string), []), portal = optional(list(string), []) })
  default     = {}
}

variable "lock_mode" {
  description = "COMPLIANCE binds everyone. GOVERNANCE is for trials."
  type        = string
  default     = "COMPLIANCE"
  validation {
    condition     = contains(["COMPLIANCE", "GOVERNANCE"], var.lock_mode)
    error_message = "The lock mode is COMPLIANCE or GOVERNANCE."
  }
}

variable "retention_years" {
  description = "The default lock, and the shortest that a new object may have. At most the archive's own retention."
  type        = number
  default     = 7
  validation {
    condition     = var.retention_years >= 1 && var.retention_years <= var.longest_retention_years
    error_message = "Give from 1 year to longest_retention_years."
  }
}

variable "longest_retention_years" {
  description = "The longest lock that anyone may set, as a mistaken one cannot be shortened. Logs are locked over a year longer than any run."
  type        = number
  default     = 30
}

variable "deep_archive_above_bytes" {
  description = "Larger attachments move to Deep Archive after a year. Keep it above your largest rule set, which proofs read."
  type        = number
  default     = 1048576
}

variable "key_generations" {
  description = "How many keys each purpose has had. Add one, apply, and name the new key with tickmark keys rotate."
  type        = object({ records = optional(number, 1), logs = optional(number, 1), trail = optional(number, 1) })
  default     = {}
  validation {
    condition     = alltrue([for count in values(var.key_generations) : count >= 1])
    error_message = "Each purpose has at least one key."
  }
}

variable "submission_key" {
  description = "Whether to make the key by which outside witnesses know the archive. It is never rotated or removed."
  type        = bool
  default     = false
}

variable "macs_an_hour" {
  description = "More MACs than this in an hour raise an alarm. Sealing takes one for each record and a few for each run."
  type        = number
  default     = 50000
}

variable "alarm_emails" {
  description = "Who hears of alarms. Include someone outside the team that runs the emitter."
  type        = set(string)
  default     = []
}

variable "lambda_zip" {
  description = "The ZIP that tickmark lambda --package writes. Leave it out until init has run."
  type        = string
  default     = null
}

variable "lambda_architecture" {
  description = "What the binary was built for: x86_64 or arm64."
  type        = string
  default     = "x86_64"
}

variable "lambda_environment" {
  description = "Further variables, such as the secrets that tickmark.toml names. They are kept in Terraform's state."
  type        = map(string)
  default     = {}
  sensitive   = true
}

variable "drop_senders" {
  description = "From a pipeline's role to the prefix under which it may drop results: control=CTL-1/ for one control, or empty for all."
  type        = map(string)
  default     = {}
}
