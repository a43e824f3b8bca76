"""The real template with the real binaries, deployed on the emulator by `infra/deploy`."""

import contextlib
import hashlib
import json
import os
import subprocess
import uuid
import zipfile

import boto3
import requests
from botocore.exceptions import ClientError

from support import ADMIN_KEY, ROOT, TARGET, eventually, lacking
from support.client import Client
from support.standalone import MAIL_FROM

PUBLIC_URL = "https://alerts.example.org/river"
SMS_LOG = "sns/us-east-1/000000000000/DirectPublishToPhoneNumber"
SMS_LOGS = {"SUCCESS": SMS_LOG, "FAILURE": f"{SMS_LOG}/Failure"}
DEPLOY_TOOLS = ROOT / ".venv/deploy/bin"


def endpoint():
    return os.environ.get("TOCSIN_TEST_AWS_ENDPOINT") or lacking("the emulator, which tests/run starts")


def aws(service):
    return boto3.client(service, endpoint_url=endpoint())


def package(folder):
    """Lays the debug binaries out as `cargo lambda build` would."""
    for main in ROOT.glob("functions/*/src/main.rs"):
        if (name := main.parents[1].name) != "standalone":
            (code := folder / name).mkdir(parents=True)
            subprocess.run(["strip", "-o", code / "bootstrap", TARGET / "debug" / name], check=True)
            with zipfile.ZipFile(code / "bootstrap.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.write(code / "bootstrap", "bootstrap")
    return folder


def deploy(folder, *arguments, environment=None, **options):
    """Runs `infra/deploy`, which keeps any key that it makes under `folder`."""
    environment = os.environ | {"XDG_STATE_HOME": str(folder)} | (environment or {})
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "input": ""} | options
    return subprocess.run([ROOT / "infra/deploy", *arguments], env=environment, text=True, **options)


class Stack:
    public_url = PUBLIC_URL

    def __init__(self, folder, code=None, **parameters):
        self.name, self.folder, self.code = f"tocsin-{uuid.uuid4().hex[:8]}", folder, code or package(folder / "code")
        aws("sesv2").create_email_identity(EmailIdentity=MAIL_FROM)
        for group in SMS_LOGS.values():
            with contextlib.suppress(ClientError):
                aws("logs").create_log_group(logGroupName=group)
        usual = {
            "AdminKeyHash": hashlib.sha256(ADMIN_KEY.encode()).hexdigest(),
            "PublicUrl": PUBLIC_URL,
            "MailFrom": MAIL_FROM,
            "SmsProvider": "sns",
            "SmsReceipts": "logs",
            "AllowNets": "127.0.0.0/8",
            "TickState": "DISABLED",
        }
        self.update(**usual | parameters)
        resources = aws("cloudformation").describe_stack_resources(StackName=self.name)["StackResources"]
        self.resources = {resource["LogicalResourceId"]: resource["PhysicalResourceId"] for resource in resources}
        self.url = f"{endpoint()}/_aws/execute-api/{self.resources['Gateway']}/$default"
        self.admin = Client(self.url)

    def update(self, **parameters):
        """Deploys again. The other parameters keep their values."""
        values = [f"{key}={value}" for key, value in parameters.items()]
        deployed = deploy(self.folder, "--endpoint", endpoint(), "--stack", self.name, "--code", self.code, *values)
        assert deployed.returncode == 0, deployed.stderr[-4000:]

    def invoke(self, function, event):
        answer = aws("lambda").invoke(FunctionName=self.resources[function], Payload=json.dumps(event))
        payload = json.loads(answer["Payload"].read() or "null")
        assert "FunctionError" not in answer, payload
        return payload

    def tick(self):
        """Runs the tick once. Its record is removed, since health takes a tick that has stopped for a fault."""
        self.invoke("Tick", {})
        table, dynamodb = self.resources["Table"], aws("dynamodb")
        for shard in range(16):
            dynamodb.delete_item(TableName=table, Key={"pk": {"S": f"pulse/{shard:x}"}, "sk": {"S": "0" * 26 + "/"}})

    def subject_and_text(self, address):
        def look():
            accounts = requests.get(f"{endpoint()}/_ministack/ses/messages").json()["messages"]
            return next((mail for mails in accounts.values() for mail in mails if mail["To"] == [address]), None)

        mail = eventually(look)
        return mail["Subject"], mail["BodyText"].replace("\r\n", "\n")

    def sms_to(self, number):
        return requests.get(f"{endpoint()}/_ministack/sns/sms-messages").json()["sms_messages"].get(number, [])
