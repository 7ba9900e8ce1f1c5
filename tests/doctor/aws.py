"""Calls S3 or STS at AWS_ENDPOINT_URL, and prints the last answer.

usage: aws.py '[[service, operation, arguments], …]'
"""

import json
import sys

import boto3

for service, operation, arguments in json.loads(sys.argv[1]):
    answer = getattr(boto3.client(service), operation)(**arguments)
print(json.dumps(answer, default=str))
