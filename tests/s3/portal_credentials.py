"""Prints the variables of temporary MinIO credentials that read a bucket, and write only its trail.

usage: portal_credentials.py BUCKET
"""

import json
import sys

import boto3

bucket = f"arn:aws:s3:::{sys.argv[1]}"
allowed = {
    bucket: ["s3:ListBucket", "s3:ListBucketVersions"],
    f"{bucket}/*": ["s3:GetObject", "s3:GetObjectVersion", "s3:GetObjectRetention", "s3:GetObjectLegalHold"],
    f"{bucket}/_trail/*": ["s3:PutObject", "s3:PutObjectRetention"],
}
statements = [{"Effect": "Allow", "Action": actions, "Resource": [name]} for name, actions in allowed.items()]
given = boto3.client("sts", region_name="eu-west-1").assume_role(
    RoleArn="arn:aws:iam::111122223333:role/portal",
    RoleSessionName="portal",
    Policy=json.dumps({"Version": "2012-10-17", "Statement": statements}),
)["Credentials"]
names = {"AWS_ACCESS_KEY_ID": "AccessKeyId", "AWS_SECRET_ACCESS_KEY": "SecretAccessKey", "AWS_SESSION_TOKEN": "SessionToken"}
print(json.dumps([[variable, given[member]] for variable, member in names.items()]))
