"""Chooses the account, or the emulator, that this process and its children talk to."""

import os

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ConnectionError

from deployment import Obstacle

IMPATIENT = Config(connect_timeout=10, retries={"total_max_attempts": 2})


def use_emulator(endpoint: str, region: str | None = None) -> None:
    """Drops every AWS setting, so that no real credentials are sent and no call strays to AWS."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    use_region(region or "us-east-1")
    os.environ.update(
        AWS_ENDPOINT_URL=endpoint,
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )


def use_region(region: str) -> None:
    os.environ.update(AWS_REGION=region, AWS_DEFAULT_REGION=region)


def sign_in(region: str | None) -> tuple[str, str]:
    """Returns the account's number and the region."""
    try:
        region = region or os.environ.get("AWS_REGION") or boto3.Session().region_name
        if not region:
            raise Obstacle("No AWS region is chosen.", "pass --region, or set AWS_REGION")
        use_region(region)
        return boto3.client("sts", config=IMPATIENT).get_caller_identity()["Account"], region
    except ConnectionError as error:
        raise Obstacle(f"{error}.", "check the network and the region, or start the emulator") from error
    except (BotoCoreError, ClientError) as error:
        fix = "set AWS_PROFILE to a profile that is signed in, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        raise Obstacle(f"There are no working AWS credentials: {error}.", fix) from error
