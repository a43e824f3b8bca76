"""The CloudFormation stack: what it is now, and changing it through the SAM CLI."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import boto3
from botocore.exceptions import ClientError

from deployment import Obstacle, template


@dataclass
class Stack:
    name: str
    parameters: dict[str, str]
    outputs: dict[str, str]

    def id_of(self, resource: str) -> str:
        found = boto3.client("cloudformation").describe_stack_resource(StackName=self.name, LogicalResourceId=resource)
        return found["StackResourceDetail"]["PhysicalResourceId"]

    def admin_key_hash(self) -> str:
        """From a function, since CloudFormation masks the parameter."""
        function = boto3.client("lambda").get_function_configuration(FunctionName=self.id_of("Api"))
        return function["Environment"]["Variables"]["TOCSIN_ADMIN_KEY_HASH"]


def find(name: str) -> Stack | None:
    """The stack, if it exists and can be upgraded."""
    try:
        (found,) = boto3.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
    except ClientError as error:
        if "does not exist" in str(error):
            return None
        raise Obstacle(f"The stack cannot be read: {error}", "use credentials that may use CloudFormation") from error
    status = found["StackStatus"]
    if status in ("REVIEW_IN_PROGRESS", "DELETE_COMPLETE"):
        return None
    parameters = {each["ParameterKey"]: each.get("ParameterValue", "") for each in found.get("Parameters", [])}
    if "AdminKeyHash" not in parameters:
        raise Obstacle(f"The stack {name} is not Tocsin's.", "choose another name with --stack")
    if status.endswith("IN_PROGRESS"):
        raise Obstacle(f"The stack {name} is busy: {status}.", "wait until CloudFormation has finished")
    if status in ("ROLLBACK_COMPLETE", "ROLLBACK_FAILED", "CREATE_FAILED"):
        fix = f"read the cause in its events, and delete it: .venv/deploy/bin/sam delete --stack-name {name}"
        raise Obstacle(f"The stack {name} failed while it was first created.", fix)
    return Stack(name, parameters, {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", [])})


def deploy(name: str, code: Path, parameters: dict[str, str]) -> Stack:
    """A parameter that is not given keeps its value, secrets included."""
    with tempfile.TemporaryDirectory() as temporary:
        # The template looks for the code in ../target/lambda.
        folder = Path(temporary)
        for part in ("infra", "target"):
            (folder / part).mkdir()
        (folder / "target/lambda").symlink_to(code.resolve())
        shutil.copy(template.PATH, folder / "infra")
        command = ["sam", "deploy", "--template-file", "infra/template.yaml", "--stack-name", name, "--s3-prefix", name]
        command += ["--resolve-s3", "--capabilities", "CAPABILITY_IAM", "--no-progressbar"]
        command += ["--no-confirm-changeset", "--no-fail-on-empty-changeset"]
        if parameters:
            # In a file of this private folder, since every user can read a command line.
            (folder / "parameters.yaml").write_text(json.dumps(parameters, ensure_ascii=False), encoding="utf-8")
            command += ["--parameter-overrides", "file://parameters.yaml"]
        # SAM's debug log has the parameters' values. Its progress goes to stderr, leaving stdout to the result.
        environment = os.environ | {"SAM_CLI_TELEMETRY": "0", "SAM_DEBUG": "0"}
        deployed = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=2)
    if deployed.returncode or not (stack := find(name)):
        raise Obstacle("The deployment failed.", "put right the first failure above, and run this again")
    return stack
