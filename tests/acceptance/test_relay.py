"""Work orders through the relay, on both runtimes."""

import csv
import io
import json

import pytest
from lxml import etree

from support import eventually
from support.relay import SOAP_11, SOAP_12, envelope, order, unique
from support.soap import district

XML = {"Content-Type": "text/xml"}
REFUSAL = "<s:Fault><faultstring>没有此案件</faultstring></s:Fault>"
FAULT = f"<s:Envelope xmlns:s='{SOAP_11}'><s:Body>{REFUSAL}</s:Body></s:Envelope>"


def text_of(xml, *names):
    for name in names:
        xml = etree.fromstring(xml).find(f".//{{*}}{name}").text
    return xml


@pytest.mark.parametrize(
    ("body", "headers", "answered_in"),
    [
        (envelope("survey", "<a>1</a>"), {"Content_Type": "text/xml;charset=UTF-8", "SOAPAction": '"urn:a"'}, SOAP_11),
        (envelope("survey", "", SOAP_12), {"Content_Type": 'application/soap+xml; action="urn:a"'}, SOAP_12),
        ("\ufeff<survey>\r\n<!-- 井 -->&#65;</survey>", {"Content_Type": "application/xml"}, "urn:tocsin:relay"),
    ],
)
def test_the_same_bytes_type_and_action_are_forwarded(relay, body, headers, answered_in):
    code, hook = relay.hooked(200, username="city", password="p:w", headers={"X-Api-Key": "k"})
    answer = relay.post(code.upper(), body, **headers)
    assert (answer.status_code, etree.QName(etree.fromstring(answer.content)).namespace) == (200, answered_in)
    delivery = relay.city.delivery(answer.headers["Tocsin-Message-Id"], "delivered")
    (request,) = hook.received
    assert (request.body, request.headers["Content-Type"]) == (body.encode(), headers["Content_Type"])
    assert request.headers["SOAPAction"] == headers.get("SOAPAction")
    assert (request.headers["Authorization"], request.headers["X-Api-Key"]) == ("Basic Y2l0eTpwOnc=", "k")
    assert (delivery["from"], delivery["to"], delivery["interface"]) == (relay.code, code, "survey")
    assert "p:w" not in json.dumps(relay.admin.get(f"/v1/partners/{code}"))


def test_typed_text_in_gbk_inside_a_string_parameter_survives(relay):
    code, hook = relay.hooked()
    inner = "&lt;o>&lt;caseNo>井-7&lt;/caseNo>&lt;description>a<b & 井盖 ]]> 'c'&lt;/description>&lt;/o>"
    body = f"<?xml version='1.0' encoding='GBK'?>{envelope('exchange', f'<xml>{inner}</xml>')}"
    sent = relay.send(
        code, body.encode("gbk"), Content_Type="application/octet-stream", SOAPAction="urn:example:district/dispatch"
    )
    delivery = relay.city.delivery(sent, "delivered")
    assert (delivery["interface"], delivery["case"]) == ("dispatch", "井-7")
    assert text_of(hook.received[0].body, "xml", "description") == "a<b & 井盖 ]]> 'c'"
    assert hook.received[0].headers["Content-Type"] == "text/xml; charset=gbk"
    assert relay.city.get(f"/v1/deliveries/{delivery['id']}/body")["original"] == body


def test_json_fields_fill_the_interfaces_template(relay):
    (code, hook), typed = relay.hooked(), "< > & ' \" ]]> {{case}}"
    fields = {"case": 17, "address": None, "description": typed}
    sent = relay.city.call("POST", f"/relay/{code}/report", fields, 202)["id"]
    assert relay.city.delivery(sent, "delivered")["case"] == "17"
    assert text_of(hook.received[0].body, "description") == typed and b"<![CDATA[" in hook.received[0].body
    assert hook.received[0].headers["SOAPAction"] == '"urn:example:district/report"'
    assert relay.city.call("POST", f"/relay/{code}/report", {"case": 1}, 400)["code"] == "missing_value"
    assert "no template" in relay.city.call("POST", f"/relay/{code}/close", fields, 400)["detail"]


@pytest.mark.parametrize(
    ("answer", "reason", "words"),
    [
        ((200, XML, FAULT.encode()), "fault", "没有此案件"),
        ((500, {"Content-Type": "text/xml; charset=GBK"}, FAULT.encode("gbk")), "fault", "没有此案件"),
        ((200, XML, b"<r><result>7</result><message>closed</message></r>"), "negative_result", "'7' closed"),
        ((200, {"Content-Type": "text/html"}, b"<html><title>Proxy</title>" + b"x" * 300_000), "not_xml", "Proxy"),
    ],
    ids=["fault", "fault in GBK", "result", "html"],
)
def test_a_refusal_inside_an_answer_is_a_failed_attempt_and_is_kept(relay, answer, reason, words):
    code, _ = relay.hooked(answer)
    delivery = relay.city.delivery(relay.send(code, order("dispatch", "B-1")), "retrying")
    assert delivery["reason"] == reason and words in delivery["detail"]
    kept = relay.city.request("GET", f"/v1/deliveries/{delivery['id']}/answer")
    assert (kept.content, kept.headers["Tocsin-Answer-Status"]) == (answer[2], str(answer[0]))
    assert kept.headers["Content-Security-Policy"].startswith("sandbox")
    relay.admin.call("DELETE", f"/v1/partners/{code}", status=204)


def test_waiting_returns_the_partners_answer_or_else_the_acknowledgement(relay):
    code, hook = relay.hooked((500, XML, FAULT.encode()))
    refused = relay.post(code, envelope("query", "1"))
    assert (refused.status_code, refused.content) == (500, FAULT.encode())
    hook.answer = (502, {}, b"Bad gateway")
    assert etree.fromstring(relay.post(code, envelope("query", "2")).content)[0][0].tag.endswith("}queryResponse")
    hook.answer = (200, XML, b"<r><result>0</result></r>")
    assert relay.post(code, envelope("query", "3")).content == hook.answer[2]


def test_a_repeat_is_forwarded_once_and_another_body_is_not_a_repeat(relay):
    code, hook = relay.hooked()
    first, again, other = (relay.send(code, order("dispatch", "C-1", text)) for text in ("a", "a", "a "))
    keyed = [relay.post(code, order("close", "C-1", text), Idempotency_Key="k") for text in ("a", "a", "b")]
    assert first == again != other and keyed[0].headers["Tocsin-Message-Id"] == keyed[1].headers["Tocsin-Message-Id"]
    assert "different message" in text_of(keyed[2].content, "faultstring")
    relay.city.delivery(keyed[0].headers["Tocsin-Message-Id"], "delivered")
    assert len(hook.received) == len(relay.city.every("/v1/deliveries", case="C-1")) == 3


def test_a_soap_caller_is_refused_with_a_fault(tocsin, relay):
    code, _ = relay.hooked()
    closed = tocsin.admin.with_key(tocsin.admin.call("PUT", f"/v1/partners/{unique('west')}", {}, 201)["key"])
    refusals = {
        "no partner with the code": relay.post("nowhere", order("dispatch", 1)),
        "has no URL": relay.post(relay.code, order("dispatch", 1)),
        "may not send to": closed.request("POST", f"/relay/{code}", data=order("dispatch", 1)),
        "send a key": closed.with_key(None).request("POST", f"/relay/{code}", data=order("dispatch", 1)),
        "scope 'relay'": tocsin.admin.with_scopes("notify").request("POST", f"/relay/{code}", data=order("close", 1)),
    }
    for words, answer in refusals.items():
        assert answer.status_code in (401, 500) and words in text_of(answer.content, "faultstring")
    assert closed.request("GET", f"/relay/{code}?wsdl").status_code == 403
    assert closed.every("/v1/deliveries", partner=code) == []
    assert "link-local" in tocsin.admin.call("PUT", "/v1/partners/x", {"url": "http://169.254.1.1/"}, 400)["detail"]


def test_a_malformed_order_shows_once_and_is_corrected_after_later_orders_are_seen(relay):
    (code, hook), admin, case = relay.hooked(), relay.admin, unique("=case")
    broken = envelope("dispatch", f"<caseNo>{case}</caseNo><road>甲 & 乙</road>")
    for _ in range(2):
        assert "&amp;, at line 2, column 85" in text_of(relay.post(code, broken).content, "faultstring")
    later = relay.send(code, order("close", case))
    relay.city.delivery(later, "delivered")
    (refused,) = admin.every("/v1/failures", partner=code, text="甲 & 乙")
    assert (refused["reason"], refused["case"], admin.every("/v1/tray", partner=code)) == ("malformed", case, [])
    assert admin.get("/v1/failures/causes", partner=code)["items"][0]["count"] == 1
    exported = admin.request("GET", "/v1/failures.csv", params={"partner": code}).content
    (row,) = csv.DictReader(io.StringIO(exported.decode("utf-8-sig")))
    assert exported.startswith(b"\xef\xbb\xbf") and row["case"] == f"'{case}"

    path, mended = f"/v1/deliveries/{refused['id']}", broken.replace("&", "&amp;")
    admin.call("POST", f"{path}/resend", status=409)
    relay.city.call("POST", f"{path}/correct", {"body": mended}, 403)
    assert "line 2" in admin.call("POST", f"{path}/correct", {"body": broken}, 400)["detail"]
    shown = admin.call("POST", f"{path}/correct", {"body": mended}, 409)["place"]
    assert shown == f"{later}-0"
    admin.call("POST", f"{path}/correct", {"body": mended, "later_orders_seen": [shown]}, 202)
    delivered = admin.delivery(refused["message"], "delivered")
    assert hook.received[1].body == mended.encode()
    assert [(action["act"], action["by"]) for action in delivered["actions"]] == [("corrected", "admin key")]
    assert admin.get(f"{path}/body")["original"] == broken


def test_a_rejected_order_holds_its_case_until_it_is_corrected_or_discarded(relay):
    with district() as east:
        code, admin = relay.partner(east.url), relay.admin
        stuck = [relay.send(code, order("dispatch", case, "at 14'18")) for case in ("D-1", "D-2")]
        closes = [relay.send(code, order("close", case)) for case in ("D-1", "D-2", "D-3")]
        assert eventually(lambda: east.orders) == [("close", "D-3", "x")]
        first, second = (admin.delivery(message, "failed") for message in stuck)
        assert "ORA-01858" in first["detail"] and admin.delivery(closes[0], "pending")["waiting_for"] == first["id"]

        corrected = {"body": order("dispatch", "D-1", "at 14:18"), "later_orders_seen": [f"{closes[0]}-0"]}
        admin.call("POST", f"/v1/deliveries/{first['id']}/correct", corrected, 202)
        admin.delivery(closes[0], "delivered")
        admin.call("POST", f"/v1/deliveries/{second['id']}/discard", {"note": "Phoned through"}, 204)
        admin.delivery(closes[1], "delivered")
        assert east.orders[1:] == [("dispatch", "D-1", "at 14:18"), ("close", "D-1", "x"), ("close", "D-2", "x")]


def test_a_wsdl_is_stored_with_what_it_imports(tocsin, relay):
    def describe(handler):
        schema = "<schema xmlns='http://www.w3.org/2001/XMLSchema'><!-- 类型 --></schema>"
        types = f"<types><import schemaLocation='{hook.url}?xsd=1'/></types>"
        wsdl = f"<definitions>{types}<address location='x'/></definitions>"
        handler.reply(200, XML, (schema if "xsd" in handler.path else wsdl).encode())

    code, hook = relay.hooked(describe)
    assert relay.city.request("GET", f"/relay/{code}?wsdl").status_code == 404
    relay.admin.call("PUT", f"/v1/partners/{code}/wsdl", status=204)
    hook.answer = 503
    served = etree.fromstring(relay.city.request("GET", f"/relay/{code}?WSDL").content)
    assert served.find("address").get("location") == f"{tocsin.public_url}/relay/{code}"
    imported = served.find("types/import").get("schemaLocation").removeprefix(tocsin.public_url)
    assert "类型" in relay.city.request("GET", imported).text
    assert "HTTP 503" in relay.admin.call("PUT", f"/v1/partners/{code}/wsdl", status=409)["detail"]


def test_a_limited_operator_sees_one_partner(tocsin, relay):
    (own, _), (other, _) = relay.hooked(410), relay.hooked(410)
    seen, hidden = (relay.admin.delivery(relay.send(code, order("dispatch", "E-1")), "failed") for code in (own, other))
    key = relay.admin.call("POST", "/v1/keys", {"scopes": ["operator"], "partner": own}, 201)["key"]
    clerk = relay.admin.with_key(key)
    for path in ("/v1/deliveries", "/v1/failures", "/v1/deliveries?case=E-1"):
        assert [item["id"] for item in clerk.every(path)] == [seen["id"]]
    assert [partner["code"] for partner in clerk.every("/v1/partners")] == [own]
    for part in ("", "/body", "/answer"):
        clerk.call("GET", f"/v1/deliveries/{hidden['id']}{part}", status=404)
    clerk.call("POST", "/v1/tray/resend", {"ids": [hidden["id"]]}, 404)
    clerk.call("POST", "/v1/tray/resend", {"partner": other}, 404)
    for path in ("/v1/alarm-rules", "/v1/recipients", "/v1/sensors"):
        clerk.call("GET", path, status=403)
