"""Invokes the worker as Lambda's SQS mappings and the schedule would."""

import sys
import time
from typing import Any

import requests
from botocore.client import BaseClient
from botocore.exceptions import BotoCoreError, ClientError
from deployment import template

FAILURES = (requests.RequestException, BotoCoreError, ClientError, RuntimeError)


def invoke(url: str, event: dict[str, Any]) -> dict[str, Any] | None:
    # A function that is restarted in mid-call never answers.
    timeout = template.resources("AWS::Serverless::Function")["Worker"]["Timeout"]
    answer = requests.post(f"{url}/2015-03-31/functions/worker/invocations", json=event, timeout=timeout)
    if not answer.ok or "errorMessage" in (answer.json() or {}):
        raise RuntimeError(answer.text)
    return answer.json()


def feed_once(url: str, sqs: BaseClient, queue: str) -> None:
    messages = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, WaitTimeSeconds=2).get("Messages")
    if not messages:
        return
    records = [{"messageId": each["MessageId"], "body": each["Body"], "eventSource": "aws:sqs"} for each in messages]
    answer = invoke(url, {"Records": records}) or {}
    failed = {failure["itemIdentifier"] for failure in answer.get("batchItemFailures", [])}
    done = [each for each in messages if each["MessageId"] not in failed]
    if entries := [{"Id": each["MessageId"], "ReceiptHandle": each["ReceiptHandle"]} for each in done]:
        sqs.delete_message_batch(QueueUrl=queue, Entries=entries)


def feed(url: str, sqs: BaseClient, queue: str) -> None:
    while True:
        try:
            feed_once(url, sqs, queue)
        except FAILURES as failure:
            print(f"Feeding the worker failed, and will be tried again: {failure}", file=sys.stderr)
            time.sleep(2)


def tick(url: str, seconds: int) -> None:
    while True:
        try:
            invoke(url, {"source": "aws.events", "detail-type": "Scheduled Event"})
        except FAILURES as failure:
            print(f"The tick failed: {failure}", file=sys.stderr)
        time.sleep(seconds)
