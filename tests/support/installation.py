"""An installation with some of everything in it, and a check that another holds the same."""

import json
import re

import requests

from support import ADMIN_KEY, eventually
from support.functions import sample_event
from support.relay import Relay, order
from support.replies import GATEWAY, path_in

PASSWORD = "a password for tests"
# The first attempt fails, and the second is an hour later.
SETTINGS = {"retry_schedule": "1h,1h", "tick": "200ms", "time_zone": "UTC"}
LISTS = "recipients keys partners interfaces alarm-rules gateways/sms pacing suspensions deliveries failures sensors "
LISTS += (
    "offerings subscriptions topics queues boards topics/gates/entries topics/gates/subscriptions queues/jobs/aside "
)
LISTS += "boards/school/notices boards/school/accounts sensors/weir/readings"


def fill(tocsin, receiver):
    """Returns what `assert_holds` needs. An order, one behind it and an SMS are left waiting for a retry."""
    admin, down = tocsin.admin, receiver.hook(503)
    relay, key = Relay(tocsin, receiver, city="city"), admin.with_scopes("register", "notify", "topics").key
    relay.partner(down.url, "east", username="tocsin", password="for east")
    admin.call("PUT", "/v1/gateways/sms", GATEWAY | {"url": down.url}, 204)
    admin.call("PUT", "/v1/pacing", {"rates": [{"channel": "sms", "rate": "100/1s"}]}, 204)
    desk, mobile = admin.person("值班室", inbox=None), admin.person("Mobile", sms="+12025550101")
    admin.person("Pump station", http="https://pumps.invalid/alerts")
    group = admin.group(desk, admin.group(mobile))
    admin.call("PUT", "/v1/alarm-rules/rejected", {"kind": "rejected", "notify": [desk]}, 204)
    setup = {"key": ADMIN_KEY, "user": "clerk", "password": PASSWORD}
    assert requests.post(f"{tocsin.url}/console/setup", data=setup, allow_redirects=False).status_code == 303

    orders = [relay.send("east", order(operation, "F-1", "a<b")) for operation in ("dispatch", "close")]
    assert relay.post("east", "<broken>").status_code == 400
    sms = admin.send(group, short="水位 5.2 m")
    large = admin.send(desk, body="0123456789" * 30_000)
    repeat = {"to": [desk], "short": "Once"}
    once = admin.call("POST", "/v1/messages", repeat, 202, headers={"Idempotency-Key": "once"})["id"]
    question = admin.send(
        desk, short="Go?", reply={"choices": ["Yes", "No"]}, escalation=[{"to": [desk], "after": "9h"}]
    )

    admin.call(
        "PUT", "/v1/sensors/weir", {"property": "water level", "unit": "m", "latitude": 31, "longitude": 120}, 201
    )
    assert admin.request("POST", "/sas", data=sample_event("SasAdvertise")["body"].encode()).ok
    rule = {"sensors": ["weir"], "conditions": [{"is": "above", "value": 5}], "all_clear": True, "to": [desk]}
    subscription = admin.call("POST", "/v1/subscriptions", rule, 201)["id"]
    admin.call("POST", "/v1/subscriptions", {"sensors": ["weir"], "silent_for": "10d", "to": [desk]}, 201)
    admin.call("POST", "/v1/observations", {"sensor": "weir", "value": 5.5})

    admin.call("PUT", "/v1/topics/gates", {"readers": ["*"]}, 201)
    admin.call("PUT", "/v1/topics/gates/subscriptions/east", {"after": 0, "filter": {"gate": 2}}, 201)
    admin.call("PUT", "/v1/topics/gates/subscriptions/pushed", {"to": [desk]}, 201)
    admin.call("POST", "/v1/topics/gates/entries", [{"body": "open", "properties": {"gate": 2}}, {"body": "shut"}], 201)
    admin.call("PUT", "/v1/queues/jobs", {"tries": 1, "lease": "10h"}, 201)
    admin.call("POST", "/v1/queues/jobs/entries", [{"body": "first"}, {"body": "second"}], 201)
    (first,) = admin.call("POST", "/v1/queues/jobs/receive?limit=1")["items"]
    admin.call("POST", "/v1/queues/jobs/release", {"receipts": [first["receipt"]]})
    (leased,) = admin.call("POST", "/v1/queues/jobs/receive?limit=1")["items"]
    admin.call("PUT", "/v1/boards/school", {"title": "Year 3"}, 201)
    accounts = admin.request("POST", "/v1/boards/school/accounts", data="name,role\nOffice,publisher\n").text
    number = admin.call("POST", "/v1/boards/school/notices", {"title": "Outing", "opinions": {}}, 201)["number"]
    admin.call("POST", f"/v1/boards/school/notices/{number}/feedback", {"text": "The lake"}, 201)

    # The group's, the large one, the repeated one, the question, an alert, two pushed entries and an alarm.
    eventually(lambda: len(admin.get(f"/v1/inboxes/{desk}")["items"]) == 8)
    eventually(lambda: len(admin.every("/v1/deliveries", state="delivered")) == 8)
    eventually(lambda: len(admin.every("/v1/deliveries", state="retrying")) == 2)
    paths = [*LISTS.split(), f"inboxes/{desk}", f"recipients/{group}", f"subscriptions/{subscription}/matches"]
    paths += [f"messages/{large}", f"messages/{question}/replies", f"messages/{question}/escalation"]
    paths += [f"deliveries/{orders[0]}-0", f"deliveries/{orders[0]}-0/body"]
    answers = {path: admin.get(f"/v1/{path}") for path in paths}
    return {
        "answers": answers,
        "keys": {"client": key, "city": relay.city.key},
        "orders": orders,
        "sms": sms,
        "desk": desk,
        "repeat": [repeat, once],
        "reply_link": path_in(json.dumps(answers[f"inboxes/{desk}"])),
        "board_link": re.search(r"/boards/school/enter\?code=\w+", accounts)[0],
        "lease": leased["receipt"],
    }


def within(old, new):
    """`new` without the fields that `old` lacks, which a later version may add, and without the server's address."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: within(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list):
        return [within(*pair) for pair in zip(old, new, strict=False)] + new[len(old) :]
    return new


def assert_holds(tocsin, facts):
    admin = tocsin.admin
    for path, answer in facts["answers"].items():
        assert within(answer, admin.get(f"/v1/{path}")) == answer, path
    assert len(admin.with_key(facts["keys"]["client"]).get("/v1/topics/gates/entries")["items"]) == 2
    assert admin.with_key(facts["keys"]["city"]).get(f"/v1/deliveries/{facts['orders'][0]}-0")["state"] == "retrying"
    repeat, once = facts["repeat"]
    assert admin.call("POST", "/v1/messages", repeat, 202, headers={"Idempotency-Key": "once"})["id"] == once
    assert admin.call("POST", "/v1/topics/gates/entries", {"body": "next"}, 201)["seq"] == 3
    assert admin.call("POST", "/v1/queues/jobs/ack", {"receipts": [facts["lease"]]})["stale"] == []
    assert admin.call("POST", "/v1/observations", {"sensor": "weir", "value": 4})["matches"] == 1
    assert "Go?" in requests.get(tocsin.url + facts["reply_link"]).text
    assert requests.get(tocsin.url + facts["board_link"]).status_code == 200
    sign_in = {"user": "clerk", "password": PASSWORD}
    assert requests.post(f"{tocsin.url}/console/sign-in", data=sign_in, allow_redirects=False).status_code == 303


def mend(tocsin, receiver):
    """Points the partner and the gateway at receivers that work."""
    east, gateway = receiver.hook((200, {"Content-Type": "text/xml"}, b"<r><result>0</result></r>")), receiver.hook()
    tocsin.admin.call("PUT", "/v1/partners/east", {"url": east.url, "username": "tocsin"})
    tocsin.admin.call("PUT", "/v1/gateways/sms", GATEWAY | {"url": gateway.url}, 204)
    return east, gateway


def assert_retries_finish(tocsin, facts, east, gateway):
    arrived = east.wait(2)
    assert [request.headers["Tocsin-Delivery-Id"] for request in arrived] == [f"{id}-0" for id in facts["orders"]]
    assert arrived[0].headers["Authorization"] == "Basic dG9jc2luOmZvciBlYXN0" and b"[CDATA[a<b]]" in arrived[0].body
    assert tocsin.admin.delivery(facts["orders"][0], "delivered")["retries"] == 1
    assert json.loads(gateway.wait()[0].body)["text"].startswith("水位 5.2 m")
    assert tocsin.admin.delivery(facts["sms"], "accepted")["retries"] == 1
