"""What the JSON API makes of good, odd and bad input, on both runtimes."""

import json
import re

import pytest
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate


def endpoint(channel, address):
    return {"endpoints": [{"channel": channel, "address": address}]}


@pytest.mark.parametrize(
    ("body", "code", "place", "words"),
    [
        (endpoint("pigeon", "x"), "invalid_value", "endpoints[0].channel", "http, email"),
        (endpoint("fax", "+4930123456"), "channel_not_configured", "fax", "no provider for fax"),
        (endpoint("http", "example.org/hook"), "invalid_value", "endpoints[0].address", "http://"),
        (endpoint("email", "duty at example.org"), "invalid_value", "endpoints[0].address", "no @"),
        (endpoint("http", 7), "invalid_value", "endpoints[0].address", "expected a string"),
        ({"endpoint": []}, "invalid_value", "endpoint", "unknown field `endpoint`"),
        ({"members": ["nobody"]}, "unknown_recipient", "nobody", "nobody"),
        ({"name": "x"}, "invalid_value", None, "either endpoints or"),
    ],
)
def test_a_bad_recipient_is_refused_by_cause_and_place(api, body, code, place, words):
    refusal = api.call("POST", "/v1/recipients", body, 400)
    assert (refusal["code"], refusal.get("place")) == (code, place)
    assert words in refusal["detail"]
    assert api.every("/v1/recipients") == []


def test_a_bad_message_stores_nothing(api):
    to = [api.register(inbox=None)]
    bad = [
        {"to": [*to, "nobody"], "short": "x"},
        {"to": [], "short": "x"},
        {"to": to},
        {"to": to, "body": "x", "content_type": "text/plain\r\nX-Injected: 1"},
        {"to": to, "body": "x", "content_type": "text/plain; charset=gbk"},
    ]
    places = [api.call("POST", "/v1/messages", body, 400)["place"] for body in bad]
    assert places == ["nobody", "to", "short", "content_type", "content_type"]
    assert "line 2 column 1" in api.request("POST", "/v1/messages", data='{"to": [],\n}').json()["detail"]
    assert api.every("/v1/deliveries") == []


@pytest.mark.parametrize("query", ["state=lost", "status=failed", "limit=0", "message=7", "cursor=%00"])
def test_a_bad_filter_is_refused_and_not_passed_over(api, query):
    assert api.call("GET", f"/v1/deliveries?{query}", status=400)["code"] == "invalid_value"


@pytest.mark.parametrize(
    ("encoding", "content_type"),
    [
        ("utf-8", "application/x-www-form-urlencoded"),
        ("utf-8-sig", "application/json"),
        ("utf-16", "application/octet-stream"),
        ("gbk", "application/octet-stream; charset=GBK"),
    ],
)
def test_json_is_read_as_people_save_it(api, encoding, content_type):
    body = json.dumps({"name": "胥江", **endpoint("INBOX", None)}, ensure_ascii=False).encode(encoding)
    answer = api.request("POST", "/v1/recipients", data=body, headers={"Content-Type": content_type})
    assert answer.json()["name"] == "胥江"


def test_the_openapi_document_is_valid_and_true_of_the_answers(tocsin, api, receiver):
    document = api.get("/openapi.json")
    validate(document)
    recipient = api.register(http=receiver.hook(410).url, inbox=None)
    message = api.send(recipient, reply={})
    api.deliveries(message, "delivered")
    ids = {"recipients": api.group(recipient), "inboxes": recipient, "messages": message}
    ids["deliveries"] = api.delivery(message, "failed")["id"]
    readable = {path: operations["get"] for path, operations in document["paths"].items() if "get" in operations}
    tocsin.admin.request("PUT", "/v1/partners/described", json={})
    tocsin.admin.request("PUT", "/v1/interfaces/described", json={"result": {"success": ["0"]}})
    ids["checkups"] = tocsin.admin.call("POST", "/v1/checkups", status=202)["id"]
    ids |= {"partners": "described", "interfaces": "described", "alarm-rules": "tray"}
    tocsin.admin.request("PUT", "/v1/sensors/described", json={"property": "described", "unit": "m"})
    subscription = tocsin.admin.call("POST", "/v1/subscriptions", {"sensors": ["described"]}, 201)["id"]
    tocsin.admin.call("POST", "/v1/observations", {"sensor": "described", "value": 1})
    ids |= {"sensors": "described", "subscriptions": subscription}
    for kind in ("topics", "queues", "boards"):
        tocsin.admin.request("PUT", f"/v1/{kind}/described", json={})
        ids[kind] = "described"
    tocsin.admin.call("POST", "/v1/topics/described/entries", {"body": "x", "properties": {"a": 1}}, 201)
    tocsin.admin.request("PUT", "/v1/topics/described/subscriptions/described", json={"after": 0, "filter": {"a": 1}})
    number = tocsin.admin.call("POST", "/v1/boards/described/notices", {"title": "x", "opinions": {}}, 201)["number"]
    tocsin.admin.call("POST", f"/v1/boards/described/notices/{number}/feedback", {"text": "x"}, 201)
    del readable["/v1/boards/{name}/notices/{number}/feedback.csv"]
    # These are not JSON, or need a gateway.
    for path in ("/v1/failures.csv", "/v1/deliveries/{id}/answer", "/v1/gateways/{channel}"):
        del readable[path]
    assert len(readable) >= 20
    for path, operation in readable.items():
        known = next((id for name, id in ids.items() if path.startswith(f"/v1/{name}/")), "")
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        answer = tocsin.admin.get(re.sub(r"{\w+}", known, path.replace("{number}", str(number))))
        OAS31Validator(schema | {"components": document["components"]}).validate(answer)
