"""`infra/localstack/run`: on MiniStack alone, or with SQS and SNS on the LocalStack at TOCSIN_TEST_LOCALSTACK."""

import os
import random
import subprocess
import uuid

import pytest
import requests
from lxml import etree

from support import ROOT, eventually, free_port
from support.client import Client
from support.functions import sample_event
from support.stack import endpoint

RUN = ROOT / "infra/localstack/run"
LOCALSTACK = os.environ.get("TOCSIN_TEST_LOCALSTACK")


class Loop:
    def __init__(self, log, mail_server):
        self.log, self.name, self.port = log, f"loop-{uuid.uuid4().hex[:8]}", free_port()
        self.settings = {"TOCSIN_RETRY_SCHEDULE": "1s", "TOCSIN_SMTP_URL": mail_server.settings["smtp_url"]}
        self.admin = Client(f"http://127.0.0.1:{self.port}")

    def start(self, tick):
        command = [RUN, "--endpoint", LOCALSTACK or endpoint(), "--dynamodb-endpoint", endpoint(), "--no-reload"]
        command += ["--name", self.name, "--port", str(self.port), "--tick", str(tick)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=os.environ | self.settings, stdout=log, stderr=log)
        eventually(lambda: "Set up:" in self.log.read_text() or self.process.poll() is not None, seconds=900)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0

    def wns(self, operation, body):
        answer = self.admin.request("POST", f"/wns/{operation}", data=body, headers={"Content-Type": "text/xml"})
        assert answer.ok, answer.text
        return answer


@pytest.fixture(scope="module")
def loop(tmp_path_factory, mail_server):
    """Its tick is so slow that whatever is delivered came through SQS."""
    loop = Loop(tmp_path_factory.mktemp("loop") / "log", mail_server)
    try:
        loop.start(tick=3600)
        yield loop
    finally:
        loop.stop()


def number():
    return f"+4930{random.randrange(10**6, 10**7)}"


def sms_to(number):
    url = f"{LOCALSTACK}/_aws/sns/sms-messages" if LOCALSTACK else f"{endpoint()}/_ministack/sns/sms-messages"
    # LocalStack has no such route until SNS is first called.
    sent = eventually(lambda: (answer := requests.get(url)) and answer.json()["sms_messages"].get(number))
    return sent[0]["Message"]


def test_a_wns_notification_reaches_a_webhook_on_its_retry(loop, receiver):
    hook = receiver.hook(lambda handler: handler.reply(200 if len(hook.received) > 1 else 503))
    user = f"<Name>Desk</Name><CommunicationProtocol><HTTP>{hook.url}</HTTP></CommunicationProtocol>"
    root = 'Register xmlns="http://www.opengis.net/wns/0.0" service="WNS" version="1.0.0"'
    registered = loop.wns("Register", f"<{root}><SingleUser>{user}</SingleUser></Register>")
    id = etree.fromstring(registered.content).findtext(".//{*}UserID")
    notified = loop.wns("DoNotification", sample_event("WnsDoNotification", USER_ID=id)["body"].encode())
    assert loop.admin.delivery(notified.headers["Tocsin-Message-Id"], "delivered")["retries"] == 1
    assert [b"5.2" in request.body for request in hook.received] == [True, True]


def test_an_sms_goes_by_sns_and_a_mail_by_smtp(loop, mail_server, address):
    loop.admin.send(loop.admin.register(sms=(phone := number()), email=address), short="Close the weir")
    assert sms_to(phone).startswith("Close the weir")
    assert mail_server.subject_and_text(address)[0] == "Close the weir"


@pytest.mark.parametrize(
    ("method", "path", "status", "words"),
    [
        ("GET", "/health", 200, "ok"),
        ("GET", "/wns?service=WNS&request=GetCapabilities", 200, "DoNotification"),
        ("GET", "/sas?service=SAS&request=GetCapabilities", 200, "Advertise"),
        ("POST", "/relay/nobody", 404, "nobody"),
    ],
)
def test_each_binary_has_its_routes(loop, method, path, status, words):
    answer = loop.admin.request(method, path, data="<a/>" if method == "POST" else None)
    assert answer.status_code == status and words in answer.text, answer.text


def test_the_console_is_set_up_and_signed_in_to(loop):
    visitor, origin = loop.admin.with_key(None), {"Origin": loop.admin.url}
    account = {"user": "clerk", "password": "a long enough password"}
    assert visitor.request("POST", "/console/setup", data=account | {"key": loop.admin.key}, headers=origin).ok
    overview = loop.admin.with_key(None).request("POST", "/console/sign-in", data=account, headers=origin)
    assert (overview.status_code, overview.url) == (200, f"{loop.admin.url}/console/")


def test_the_data_outlives_a_restart_and_the_tick_raises_an_alarm(loop, receiver):
    rule = {"kind": "tray", "notify": [loop.admin.register(sms=(phone := number()))]}
    loop.admin.call("PUT", "/v1/alarm-rules/tray", rule, 204)
    loop.admin.delivery(loop.admin.send(loop.admin.register(http=receiver.hook(503).url)), "failed")
    loop.stop()
    loop.start(tick=1)
    assert sms_to(phone).startswith("Tocsin alarm")


def test_a_missing_emulator_is_named_with_its_fix():
    command = [RUN, "--endpoint", f"http://127.0.0.1:{free_port()}", "--port", str(free_port())]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 1 and "Fix: docker compose" in ran.stderr, ran.stderr
