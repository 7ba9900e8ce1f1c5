# The emitter as a Lambda function, once `lambda_zip` is given.

locals {
  lambdas = var.lambda_zip == null ? 0 : 1
}

resource "aws_cloudwatch_log_group" "emitter" {
  name              = "/aws/lambda/${var.name}-emitter"
  retention_in_days = 400
}

# Events that failed three times.
resource "aws_sqs_queue" "failed" {
  name                      = "${var.name}-failed"
  message_retention_seconds = 14 * 86400
  sqs_managed_sse_enabled   = true
}

resource "aws_lambda_function" "emitter" {
  count            = local.lambdas
  function_name    = "${var.name}-emitter"
  role             = aws_iam_role.this["emitter"].arn
  runtime          = "provided.al2023"
  handler          = "bootstrap"
  architectures    = [var.lambda_architecture]
  filename         = var.lambda_zip
  source_code_hash = filebase64sha256(var.lambda_zip)
  # A file is held in memory at several times its size.
  memory_size = 2048
  timeout     = 900
  depends_on  = [aws_cloudwatch_log_group.emitter, aws_iam_role_policy.this]
  environment {
    variables = merge(var.lambda_environment, {
      TICKMARK_LOG_FORMAT  = "json"
      TICKMARK_DROP_BUCKET = aws_s3_bucket.this["drop"].bucket
    })
  }
}

# Tickmark checks its own tokens, which take the header that AWS's signatures would.
resource "aws_lambda_function_url" "emitter" {
  count              = local.lambdas
  function_name      = aws_lambda_function.emitter[0].function_name
  authorization_type = "NONE"
}

resource "aws_lambda_function_event_invoke_config" "emitter" {
  count                  = local.lambdas
  function_name          = aws_lambda_function.emitter[0].function_name
  maximum_retry_attempts = 2
  destination_config {
    on_failure {
      destination = aws_sqs_queue.failed.arn
    }
  }
}

# Lambda refuses two changes of its policy at once, and a public URL makes some too.
resource "aws_lambda_permission" "drop" {
  count          = local.lambdas
  function_name  = aws_lambda_function.emitter[0].function_name
  action         = "lambda:InvokeFunction"
  principal      = "s3.amazonaws.com"
  source_arn     = local.bucket.drop
  source_account = var.account_id
  depends_on     = [aws_lambda_function_url.emitter]
}

resource "aws_s3_bucket_notification" "drop" {
  count      = local.lambdas
  bucket     = aws_s3_bucket.this["drop"].id
  depends_on = [aws_lambda_permission.drop]
  lambda_function {
    lambda_function_arn = aws_lambda_function.emitter[0].arn
    events              = ["s3:ObjectCreated:*"]
  }
}

# Hourly heads, and what witnesses are sent, wait this long at most.
resource "aws_cloudwatch_event_rule" "upkeep" {
  count               = local.lambdas
  name                = "${var.name}-upkeep"
  schedule_expression = "rate(5 minutes)"
}

resource "aws_cloudwatch_event_target" "upkeep" {
  count = local.lambdas
  rule  = aws_cloudwatch_event_rule.upkeep[0].name
  arn   = aws_lambda_function.emitter[0].arn
}

resource "aws_lambda_permission" "upkeep" {
  count         = local.lambdas
  function_name = aws_lambda_function.emitter[0].function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.upkeep[0].arn
  depends_on    = [aws_lambda_permission.drop]
}
