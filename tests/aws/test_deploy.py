"""`infra/deploy`, and the options of the template."""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from support import ROOT, free_port
from support.client import Client
from support.functions import template, template_functions
from support.stack import aws, deploy, endpoint, package

PASSWORD = "p4ss w0rd, $HOME=\\1 #胥江"


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return package(tmp_path_factory.mktemp("code"))


def field(output, name):
    return re.search(rf"^{name}: +(?:in )?(\S+)", output, re.M)[1]


def ids(name):
    resources = aws("cloudformation").describe_stack_resources(StackName=name)["StackResources"]
    return {resource["LogicalResourceId"]: resource["PhysicalResourceId"] for resource in resources}


def settings(function):
    return aws("lambda").get_function_configuration(FunctionName=function)["Environment"]["Variables"]


def on_a_terminal(run):
    screen, terminal = pty.openpty()
    run(stdout=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown, contextlib.suppress(OSError):
        text = b""
        while chunk := shown.read(4096):
            text += chunk
    return text.decode()


def test_a_stack_is_created_upgraded_and_given_a_new_key(tmp_path, code, receiver):
    name = f"tocsin-{uuid.uuid4().hex[:8]}"

    def run(*arguments, status=0, **options):
        ran = deploy(tmp_path, "--endpoint", endpoint(), "--stack", name, "--code", code, *arguments, **options)
        assert ran.returncode == status, ran.stderr[-4000:]
        return ran

    def tick_state():
        return aws("events").describe_rule(Name=ids(name)["TickEachMinute"].split("/")[-1])["State"]

    values = ["AllowNets=127.0.0.0/8", "LogRetentionDays=7", "Workers=paused"]
    first = run(*values, "--parameters", "-", input=f"# A secret\nXmppPassword={PASSWORD}\n")
    key_file = Path(field(first.stdout, "Admin key"))
    key, before = key_file.read_text().strip(), ids(name)
    assert key_file.stat().st_mode & 0o777 == 0o600
    # The file is named before the deployment starts, for whoever loses the terminal during it.
    assert first.stderr.index(str(key_file)) < first.stderr.index("Initiating deployment")
    assert field(first.stdout, "Set up") == field(first.stdout, "URL") + "/console/setup"

    admin, hook = Client(field(first.stdout, "Direct URL"), key), receiver.hook()
    assert admin.request("GET", "/console/setup").status_code == 200
    message = admin.send(admin.register(http=hook.url))
    time.sleep(3)
    assert hook.received == []
    assert tick_state() == "DISABLED"

    second = run("Workers=running", "Log=debug")
    admin.delivery(message, "delivered")
    assert tick_state() == "ENABLED"
    assert ids(name) == before and field(second.stdout, "Admin key") == str(key_file)
    worker = settings(before["Worker"])
    assert (worker["TOCSIN_XMPP_PASSWORD"], worker["TOCSIN_LOG"], worker["TOCSIN_STACK"]) == (PASSWORD, "debug", name)
    assert aws("logs").describe_log_groups(logGroupNamePrefix=before["Logs"])["logGroups"][0]["retentionInDays"] == 7
    widgets = json.loads(aws("cloudwatch").get_dashboard(DashboardName=before["Dashboard"])["DashboardBody"])["widgets"]
    assert ["Tocsin", "Accepted", "Stack", name] in widgets[0]["properties"]["metrics"]

    seen = [first.stdout, first.stderr, second.stdout, second.stderr]
    seen.append(repr(aws("cloudformation").describe_stacks(StackName=name)))
    for secret in (key, "p4ss", worker["TOCSIN_ADMIN_KEY_HASH"]):
        assert [text for text in seen if secret in text] == []
    assert key not in repr(worker)

    shown = on_a_terminal(lambda **options: run("--new-admin-key", **options))
    new_key = field(shown, "Admin key")
    assert Path(field(shown, "Key file")).read_text().strip() == new_key
    admin.with_key(new_key).delivery(message, "delivered")
    assert admin.request("GET", "/v1/recipients").status_code == 401

    assert "/health answers 5" in run("RetrySchedule=often", "Workers=paused", status=1).stderr


def test_all_that_is_missing_is_named_with_its_fix(tmp_path):
    for program in ("bash", "dirname", "cmp"):
        (tmp_path / program).symlink_to(shutil.which(program))
    assert os.environ["AWS_ENDPOINT_URL"] == endpoint()
    lacking = {"PATH": str(tmp_path), "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    ran = deploy(tmp_path, "--region", "us-east-1", "MailForm=a@example.org", environment=lacking)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n  Fix: ")) == (2, "", 4), ran.stderr
    for fix in ("write MailFrom", "AWS_PROFILE", "build-essential", "rustup"):
        assert fix in ran.stderr
    assert not (tmp_path / "tocsin").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["Subnets=subnet-0123abcd"], "Set both or neither"),
        (["--region", "cn-north-1", "MailFrom=a@example.org"], "China has no SES"),
        (["--region", "cn-northwest-1", "SmsProvider=sns"], "add a gateway"),
        (["Architecture=sparc"], "choose from x86_64, arm64"),
        (["ApiRate=0"], "at least 1"),
        (["XmppPassword='s3cret'"], "would alter XmppPassword"),
        (["s3cret"], "write NAME=VALUE"),
        (["--code", "nowhere"], "leave out --code"),
        (["--endpoint", "http://127.0.0.1:CLOSED"], "start the emulator"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_changed(tmp_path, code, arguments, words):
    arguments = [argument.replace("CLOSED", str(free_port())) for argument in arguments]
    ran = deploy(tmp_path, "--endpoint", endpoint(), "--code", code, *arguments)
    assert ran.returncode == 2 and words in ran.stderr and "s3cret" not in ran.stderr, ran.stderr


def test_code_for_another_processor_is_refused(tmp_path, code):
    other = {"x86_64": "arm64"}.get(os.uname().machine, "x86_64")
    # Without --endpoint, it takes the emulator in the environment for AWS.
    assert os.environ["AWS_ENDPOINT_URL"] == endpoint()
    ran = deploy(tmp_path, "--check", "--code", code, f"Architecture={other}")
    assert ran.returncode == 2 and f"the stack's Architecture is {other}" in ran.stderr


def test_a_stack_of_something_else_is_left_alone(tmp_path, code):
    other = json.dumps({"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}})
    aws("cloudformation").create_stack(StackName="payroll", TemplateBody=other)
    ran = deploy(tmp_path, "--endpoint", endpoint(), "--code", code, "--stack", "payroll")
    assert ran.returncode == 2 and "is not Tocsin's" in ran.stderr


def test_the_functions_that_dial_out_join_the_vpc_and_no_others():
    resources = template()
    functions = {name: resources[name]["Properties"] for name in template_functions()}
    # Whichever has the XMPP password opens rooms, or sends.
    dialling = {name for name, function in functions.items() if "TOCSIN_XMPP_PASSWORD" in str(function)}
    assert {name for name, function in functions.items() if "VpcConfig" in function} == dialling > {"Worker", "Tick"}


def test_no_access_log_records_a_key_in_a_url():
    assert "AccessLogSettings" not in template()["GatewayStage"]["Properties"]


def test_the_template_is_valid_in_china():
    lint = [Path(sys.executable).with_name("cfn-lint"), ROOT / "infra/template.yaml"]
    linted = subprocess.run([*lint, "--regions", "cn-north-1", "cn-northwest-1"], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


def test_every_parameter_is_documented():
    declared = re.findall(r"^  (\w+):$", (ROOT / "infra/template.yaml").read_text().split("\nRules:")[0], re.M)
    pages = (ROOT / "docs/deploy.md").read_text() + (ROOT / "docs/settings.md").read_text()
    assert declared and [name for name in declared if f"`{name}`" not in pages] == []
