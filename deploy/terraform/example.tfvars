# The accounts and roles here are fictional.
name           = "example-tickmark"
account_id     = "111122223333"
region         = "eu-west-1"
replica_region = "eu-central-1"
admin_arns     = ["arn:aws:iam::111122223333:role/terraform"]
operator_arns  = ["arn:aws:iam::444455556666:role/controls-team"]
auditor_arns   = ["arn:aws:iam::777788889999:role/audit-team"]
alarm_emails   = ["security@example.com"]
drop_senders   = { "arn:aws:iam::444455556666:role/airflow" = "control=CTL-PAY-001/" }
