"""The Lambda functions: their events, their batches, and what they cost."""

import base64
import json
import math
import socket
import subprocess

import pytest

from support import ADMIN_KEY, PATIENCE, ROOT, TARGET, eventually, free_port
from support.functions import (
    LocalFunction,
    environment_of,
    lambda_environment,
    sample_event,
    template,
    template_functions,
)
from support.sas import Sas
from support.stack import DEPLOY_TOOLS, aws
from support.units import item_bytes, write_units


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cargo_lambda_invoke(stack, name, event):
    binary, port = template_functions()[name][0], free_port()
    cargo_lambda = [DEPLOY_TOOLS / "cargo-lambda", "lambda"]
    watch = [*cargo_lambda, "watch", "--only-lambda-apis", "--invoke-address", "127.0.0.1", "--invoke-port", str(port)]
    invoke = [*cargo_lambda, "invoke", binary, "--invoke-address", "127.0.0.1", "--invoke-port", str(port)]
    environment = environment_of(stack, name) | lambda_environment(binary, f"http://127.0.0.1:{port}/.rt/{binary}")
    running = [subprocess.Popen(watch, cwd=ROOT)]
    try:
        eventually(lambda: is_listening(port))
        running.append(subprocess.Popen([TARGET / "debug" / binary], env=environment))
        return json.loads(subprocess.check_output([*invoke, "--data-ascii", json.dumps(event)], timeout=PATIENCE))
    finally:
        for process in reversed(running):
            process.kill()
            process.wait()


@pytest.mark.parametrize("name", template_functions())
def test_each_function_has_a_sample_event_that_cargo_lambda_runs(stack, receiver, name):
    user = stack.admin.register(http=receiver.hook().url)
    ids = {"USER_ID": user, "GROUP_ID": stack.admin.group(), "MESSAGE_ID": stack.admin.send(user)}
    stack.admin.request("PUT", "/v1/partners/sample", json={"url": receiver.hook().url})
    if name.startswith("Sas"):
        sensor = Sas(stack.admin).advertise()
        ids |= {"SENSOR_ID": sensor["SensorID"], "PUBLICATION_ID": sensor["PublicationID"]}
        ids["SUBSCRIPTION_ID"] = stack.admin.call("POST", "/v1/subscriptions", {"sensors": [ids["SENSOR_ID"]]}, 201)[
            "id"
        ]
    answer = cargo_lambda_invoke(stack, name, sample_event(name, PARTNER="sample", **ids))
    if name == "Tick":
        stack.tick()
    expected = {"Worker": {"batchItemFailures": []}, "Tick": None, "Receipts": None}
    if name in expected:
        assert answer == expected[name]
    else:
        assert answer["statusCode"] == {"Api": 201, "Web": 404}.get(name, 200), answer


def test_a_function_refuses_any_other_operation(stack):
    event = sample_event("WnsUnregister", USER_ID=stack.admin.register()) | {"rawPath": "/wns"}
    assert "serves only Register" in stack.invoke("WnsRegister", event)["body"]
    assert stack.invoke("Wns", event)["statusCode"] == 200


def test_a_request_gives_the_same_result_in_each_event_shape(stack):
    plain = sample_event("WnsGetCapabilities") | {
        "rawQueryString": "sections=Contents,OperationsMetadata&authkey=a%2Bb"
    }
    staged = plain | {
        "rawPath": "/prod" + plain["rawPath"],
        "requestContext": plain["requestContext"] | {"stage": "prod"},
    }
    rest = {
        "httpMethod": "GET",
        "path": plain["rawPath"],
        "headers": plain["headers"],
        "multiValueQueryStringParameters": {"sections": ["Contents,OperationsMetadata"], "authkey": ["a+b"]},
        "requestContext": {"stage": "prod", "httpMethod": "GET", "identity": {}, "requestTimeEpoch": 0},
    }
    (body,) = {stack.invoke("WnsGetCapabilities", event)["body"] for event in (plain, staged, rest)}
    assert f'href="{stack.public_url}/wns?authkey=a%2Bb"' in body and "ServiceProvider>\n" not in body

    post = sample_event("WnsUnregister", USER_ID="胥江")
    encoded = post | {"body": base64.b64encode(post["body"].encode()).decode(), "isBase64Encoded": True}
    (body,) = {stack.invoke("WnsUnregister", event)["body"] for event in (post, encoded)}
    assert 'locator="胥江"' in body


def accept(api_function, recipient, **fields):
    event = sample_event("Api") | {"rawPath": "/v1/messages", "body": json.dumps({"to": [recipient], **fields})}
    assert api_function.invoke(event)["statusCode"] == 202


def test_one_bad_record_does_not_repeat_its_batch(stack, receiver):
    hook = receiver.hook()
    recipient = stack.admin.register(http=hook.url)
    with LocalFunction(stack, "Api") as api, LocalFunction(stack, "Worker") as worker:
        for _ in range(9):
            accept(api, recipient, short="x")
        batch = {"Records": [*api.queued()[:4], {"messageId": "bad", "body": "{"}, *api.queued()[4:]]}
        for _again in range(2):
            assert worker.invoke(batch) == {"batchItemFailures": [{"itemIdentifier": "bad"}]}
        assert "serves only Work" in worker.invoke(sample_event("Tick"))["errorMessage"]
    assert len(hook.received) == 9


def test_an_invocation_writes_its_metrics_in_one_embedded_line(stack, receiver, capfd):
    recipients = [stack.admin.register(http=receiver.hook(status).url) for status in (200, 410)]
    with LocalFunction(stack, "Api") as api, LocalFunction(stack, "Worker") as worker:
        for recipient in recipients:
            accept(api, recipient, short="x")
        worker.invoke({"Records": api.queued()})
    values = []
    for line in map(json.loads, capfd.readouterr().out.splitlines()):
        (declared,) = line["_aws"]["CloudWatchMetrics"]
        assert (declared["Namespace"], declared["Dimensions"], line["Stack"]) == ("Tocsin", [["Stack"]], stack.name)
        values.append({metric["Name"]: line[metric["Name"]] for metric in declared["Metrics"]})
    assert len(values[2].pop("AttemptTime")) == 2
    assert values == [{"Accepted": 1}, {"Accepted": 1}, {"Attempts": 2, "FailedAttempts": 1, "GivenUp": 1}]


def test_a_worker_runs_the_doctors_checks_of_the_providers(stack):
    path = "/v1/checkups/" + stack.admin.call("POST", "/v1/checkups", status=202)["id"]
    found = {finding["subject"]: finding for finding in eventually(lambda: stack.admin.get(path)["findings"])}
    assert {"SES account", "SMS sandbox", "SMS spend limit"} <= set(found) and found["SES sender"]["grade"] == "good"


def test_the_tick_sends_what_the_queue_lost(stack, receiver):
    hook = receiver.hook()
    with LocalFunction(stack, "Api") as api:
        accept(api, stack.admin.register(http=hook.url), short="lost")
    assert hook.received == []
    stack.tick()
    assert hook.wait()[0].body == b"lost"


def test_dead_letters_raise_an_alarm_that_the_tick_sends_itself(stack):
    rule = {"kind": "dead_letters", "notify": [stack.admin.register(sms="+4930000009")]}
    stack.admin.call("PUT", "/v1/alarm-rules/dead", rule, 204)
    aws("sqs").send_message(QueueUrl=stack.resources["DeadLetterQueue"], MessageBody="{")
    stack.tick()
    (alarm,) = stack.sms_to("+4930000009")
    assert alarm["Message"] == f"Tocsin alarm. Messages in the dead-letter queue: 1\n{stack.public_url}/console/"
    aws("sqs").purge_queue(QueueUrl=stack.resources["DeadLetterQueue"])
    stack.tick()
    assert stack.sms_to("+4930000009")[1]["Message"].startswith("Tocsin all clear")
    stack.admin.call("DELETE", "/v1/alarm-rules/dead", status=204)


def test_a_small_message_costs_five_write_units(stack, receiver):
    hook = receiver.hook()
    key = stack.admin.with_scopes("notify").key
    event = json.dumps(sample_event("WnsDoNotification", USER_ID=stack.admin.register(http=hook.url)))
    event = json.loads(event.replace(ADMIN_KEY, key).replace("5.2</Level>", f"{'5' * 351}</Level>"))
    with LocalFunction(stack, "WnsDoNotification") as wns, LocalFunction(stack, "Worker") as worker:
        assert wns.invoke(event)["statusCode"] == 200
        assert worker.invoke({"Records": wns.queued()}) == {"batchItemFailures": []}
    assert len(hook.received[0].body) == 400
    assert [call.name for call in wns.calls] == ["GetItem", "GetItem", "PutItem", "SendMessageBatch"]
    # The last read is of the rates, which an instance keeps for ten seconds.
    assert [call.name for call in worker.calls] == ["GetItem", "GetItem", "PutItem", "GetItem", "GetItem", "PutItem"]
    assert write_units(wns.calls + worker.calls) == (3, 2)
    assert sorted(call.name for call in wns.init_calls) == ["GetItem"] * 2 + ["GetQueueAttributes"] * 2


@pytest.mark.parametrize(("count", "units"), [(1, 4), (1000, 830)])
def test_a_publish_is_one_transaction_whose_entries_share_items(stack, count, units):
    stack.admin.call("PUT", path := f"/v1/topics/costs{count}", {}, 201)
    event = sample_event("Api") | {"rawPath": f"{path}/entries", "body": json.dumps([{"body": "x" * 400}] * count)}
    event["requestContext"]["http"] |= {"method": "POST", "path": event["rawPath"]}
    with LocalFunction(stack, "Api") as api:
        assert api.invoke(event)["statusCode"] == 201
    assert [call.name for call in api.calls] == ["GetItem", "GetItem", "TransactWriteItems"]
    items = [write["Put"]["Item"] for write in api.calls[-1].request["TransactItems"]]
    # A transaction costs double.
    assert sum(2 * math.ceil(item_bytes(item) / 1024) for item in items) == pytest.approx(units, rel=0.01)


def test_the_emulator_enforces_the_functions_roles(stack):
    """Without this, the other tests would show nothing about the template's policies."""
    role = aws("lambda").get_function_configuration(FunctionName=stack.resources["Web"])["Role"]
    policies = aws("iam").list_attached_role_policies(RoleName=role.split("/")[-1])["AttachedPolicies"]
    binding = {"RoleName": role.split("/")[-1], "PolicyArn": stack.resources["MayRead"]}
    assert binding["PolicyArn"] in [policy["PolicyArn"] for policy in policies]
    event = sample_event("Web", TOKEN="0123456789abcdef")
    aws("iam").detach_role_policy(**binding)
    try:
        assert stack.invoke("Web", event)["statusCode"] == 503
    finally:
        aws("iam").attach_role_policy(**binding)
    assert stack.invoke("Web", event)["statusCode"] == 404


def test_the_template_keeps_the_workers_promises():
    resources = template()
    worker = resources["Worker"]["Properties"]
    assert worker["RecursiveLoop"] == {"Fn::If": ["InChina", {"Ref": "AWS::NoValue"}, "Allow"]}
    for lane in ("Fresh", "Bulk"):
        assert resources[f"{lane}Mapping"]["Properties"]["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
        # A lease is 90 seconds.
        assert (
            worker["Timeout"]
            < 90
            < 6 * worker["Timeout"]
            <= resources[f"{lane}Queue"]["Properties"]["VisibilityTimeout"]
        )
    assert resources["Table"]["Properties"]["TimeToLiveSpecification"] == {"AttributeName": "x", "Enabled": True}
