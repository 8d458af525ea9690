"""These tests are run by `cargo test --test outside sqs`, which starts their broker."""

import json
import os
import subprocess
import time
import uuid

import boto3
import botocore.config
import pytest

PROTOCOL = os.environ.get("SQS_PROTOCOL", "json")


def client(key="root", secret=None):
    return boto3.client(
        "sqs",
        endpoint_url=os.environ["AWS_ENDPOINT_URL"],
        aws_access_key_id=key,
        aws_secret_access_key=secret or f"hunter2-hunter2-{key}",
        config=botocore.config.Config(retries={"total_max_attempts": 1}),
    )


def leaseq(*arguments, stdin=b""):
    """The objects that a native command prints."""
    command = [os.environ["LEASEQ"], "--json", *arguments]
    output = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def until(look):
    deadline = time.monotonic() + 60
    while not (seen := look()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return seen


@pytest.fixture
def sqs():
    sqs = client()
    assert sqs.meta.service_model.protocol == PROTOCOL
    return sqs


@pytest.fixture
def make(sqs):
    def make(suffix="", **attributes):
        name = uuid.uuid4().hex + suffix
        return sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]

    return make
