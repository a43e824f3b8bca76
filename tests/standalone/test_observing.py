"""The doctor, the metrics, the log, the API reference and the demo."""

import json
import re
import signal
from pathlib import Path

import requests
from lxml import html
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from support import eventually, free_port
from support.command import Command
from support.replies import GATEWAY


def grades(server, code):
    return {finding["subject"]: finding for finding in Command(server.admin).json("doctor", code=code)}


def test_the_doctor_passes_a_sound_server_and_sends_nothing(serve, mail_server, receiver):
    server, hook, mails = serve(**mail_server.settings), receiver.hook(), len(mail_server.mails)
    server.admin.call("PUT", "/v1/partners/east", {"url": hook.url}, 201)
    found = grades(server, 0)
    assert {found[name]["grade"] for name in ("Health", "Workers", "Mail server", "Partner east")} == {"good"}
    assert "tray" in found["Alarm rules"]["detail"] and found["Alarm rules"]["grade"] == "warning"
    assert [request.body for request in hook.received] == [b""] and len(mail_server.mails) == mails


def test_the_doctor_names_each_fault_and_its_fix(serve, receiver):
    closed, elsewhere = f"127.0.0.1:{free_port()}", receiver.hook((200, {}, b'{"status": "ok"}'))
    xmpp = {"xmpp_account": "a@localhost", "xmpp_password": "hunter2", "xmpp_server": f"tcp://{closed}"}
    server = serve(public_url=elsewhere.url, smtp_url=f"smtp://u:hunter2@{closed}", mail_from="a@example.org", **xmpp)
    server.admin.call("PUT", "/v1/partners/east", {"url": f"http://u:hunter2@{closed}/"}, 201)
    server.admin.call("PUT", "/v1/gateways/sms", GATEWAY | {"url": f"http://{closed}/?p=hunter2"}, 204)
    found = grades(server, 6)
    faults = {name for name, finding in found.items() if finding["grade"] == "fault" and finding["fix"]}
    assert faults == {"Public URL", "Mail server", "XMPP server", "Partner east", "Gateway for sms"}
    assert "hunter2" not in json.dumps(found) and "Authorization" not in elsewhere.received[0].headers


def test_metrics_and_the_log_follow_a_message(serve, receiver):
    server, hook = serve(retry_schedule="10ms", tick="100ms", log="debug", log_format="json"), receiver.hook(503)
    message, scraper = server.admin.send(server.admin.register(http=hook.url)), server.admin.with_scopes("metrics")

    def samples():
        families = text_string_to_metric_families(scraper.request("GET", "/metrics").text)
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    eventually(lambda: samples()["tocsin_in_tray",] == samples()["tocsin_active_alarms",] == 1)
    hook.answer = 200
    server.admin.call("POST", f"/v1/deliveries/{message}-0/resend", status=202)
    eventually(lambda: samples()["tocsin_active_alarms",] == 0)
    counted = [
        ("accepted_total", "message"),
        ("attempts_total", "http", "unavailable"),
        ("attempts_total", "http", "ok"),
    ]
    counted += [("given_up_total",), ("attempt_seconds_count", "http"), ("in_tray",)]
    assert [samples()[f"tocsin_{name}", *labels] for name, *labels in counted] == [1, 2, 1, 1, 3, 0]
    lines = [json.loads(line) for line in server.log().splitlines() if message in line]
    assert [line.get("state", line["message"]) for line in lines] == [
        "accepted",
        "retrying",
        "failed",
        "resent",
        "delivered",
    ]


def test_the_reference_has_every_operation_and_no_broken_link(tocsin):
    page = html.fromstring(requests.get(f"{tocsin.url}/docs").content)
    paths = tocsin.admin.get("/openapi.json")["paths"]
    shown = {(one.findtext("b").lower(), one.findtext("code")) for one in page.xpath("//summary")}
    assert shown == {(method, path) for path, methods in paths.items() for method in methods}
    ids = page.xpath("//@id")
    assert len(ids) == len(set(ids)) and {link[1:] for link in page.xpath("//a/@href") if link[0] == "#"} <= set(ids)


def test_the_demo_shows_an_alert_a_retry_an_alarm_and_a_resend(tmp_path):
    with Command(TMPDIR=str(tmp_path), TOCSIN_SMTP_URL="not even a URL").start("demo") as demo:
        try:
            url, visitor = re.match(r"Open (\S+)", demo.stdout.readline())[1], requests.Session()
            eventually(lambda: "Tocsin all clear" in visitor.get(url).text, 120)
            text, site = html.fromstring(visitor.get(url).content).text_content(), url.split("/demo/")[0]
            for words in ("Upper weir: water level", "Attempt 7", "Tocsin alarm", "resends the tray", "takes an order"):
                assert words in text
            assert "Refused" not in text and "Mail to flood-desk@example.org" in text
            assert "East district" in visitor.get(f"{site}/console/").text
            assert "Sandbags" in requests.get(f"{site}/boards/riverside/").text
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0 and [*Path(tmp_path).iterdir()] == []
