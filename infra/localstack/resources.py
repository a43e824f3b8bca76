"""Creates the template's table and work queues on an emulator, unless they are there."""

import json

import boto3
from deployment import Obstacle, template
from deployment.account import IMPATIENT

QUEUES = ("DeadLetterQueue", "FreshQueue", "BulkQueue")


def create_table(name: str) -> None:
    dynamodb, declared = boto3.client("dynamodb", config=IMPATIENT), template.resources("AWS::DynamoDB::Table")["Table"]
    shape = ("BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes")
    try:
        dynamodb.create_table(TableName=name, **{part: declared[part] for part in shape})
    except dynamodb.exceptions.ResourceInUseException:
        indexes = dynamodb.describe_table(TableName=name)["Table"].get("GlobalSecondaryIndexes", [])
        if {each["IndexName"] for each in declared["GlobalSecondaryIndexes"]} - {each["IndexName"] for each in indexes}:
            raise Obstacle(f"The table {name} lacks an index.", "restart the emulator, or pass --name") from None
        return
    dynamodb.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 1})
    dynamodb.update_time_to_live(TableName=name, TimeToLiveSpecification=declared["TimeToLiveSpecification"])


def create_queues(prefix: str) -> dict[str, str]:
    """Returns their URLs, by their names in the template."""
    sqs, declared, urls = boto3.client("sqs", config=IMPATIENT), template.resources("AWS::SQS::Queue"), {}
    for name in QUEUES:
        attributes = {key: str(value) for key, value in declared[name].items()}
        if redrive := declared[name].get("RedrivePolicy"):
            dead = sqs.get_queue_attributes(QueueUrl=urls["DeadLetterQueue"], AttributeNames=["QueueArn"])["Attributes"]
            attributes["RedrivePolicy"] = json.dumps({**redrive, "deadLetterTargetArn": dead["QueueArn"]})
        urls[name] = sqs.create_queue(QueueName=f"{prefix}-{name}", Attributes=attributes)["QueueUrl"]
    return urls
