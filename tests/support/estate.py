"""Callers of every kind, and one of everything that a route can name. What is private has `PRIVATE` in it."""

import json
import re
import time
from functools import cached_property

from lxml import etree

from support import ADMIN_KEY, eventually
from support.functions import sample_event
from support.relay import Relay, order, unique
from support.replies import GATEWAY, path_in

PRIVATE = "Confidential"
PASSWORD = "a password for tests"
ORDINARY = ("register", "notify", "publish", "subscribe", "topics")
RECEIPTS = {"id": "ref", "status": "stat", "delivered": ["DELIVRD"]}


def cookie_from(answer):
    assert answer.status_code == 303, answer.text
    return answer.headers["Set-Cookie"].split(";")[0]


class Estate:
    """`callers` has the headers of each. `owner` has made the things, and `city` has sent the orders, to `east`."""

    def __init__(self, server, receiver, mail_server):
        self.admin, self.mail_server = server.admin, mail_server
        self.up, self.down, self.gone = receiver.hook(), receiver.hook((500, {}, PRIVATE.encode())), receiver.hook(410)
        # A checkup calls a gateway at its root.
        receiver.hooks[""] = receiver.hook()
        self.relay = Relay(server, receiver, city="city")
        for code in ("east", "west"):
            self.relay.partner(self.down.url, code)
        self.admin.request("PUT", "/v1/partners/east/wsdl", data="<definitions/>").raise_for_status()
        self.gateway = GATEWAY | {"url": self.up.url, "receipts": RECEIPTS}
        self.admin.call("PUT", "/v1/gateways/sms", self.gateway, 204)

        schemas = self.admin.get("/openapi.json")["components"]["schemas"]
        scopes = schemas["NewKey"]["properties"]["scopes"]["items"]["enum"]
        keys = {scope: self.key(scope, partner="west" if scope == "relay" else None) for scope in scopes}
        keys |= {name: self.key(*ORDINARY) for name in ("owner", "stranger")}
        keys |= {f"{code}-operator": self.key("operator", partner=code) for code in ("east", "west")}
        keys |= {"city": {"key": self.relay.city.key}, "revoked": self.key("admin")}
        self.admin.call("DELETE", f"/v1/keys/{keys['revoked']['id']}", status=204)
        self.owner, self.owner_id = self.admin.with_key(keys["owner"]["key"]), keys["owner"]["id"]
        self.callers = {name: {"Authorization": f"Bearer {made['key']}"} for name, made in keys.items()}
        self.callers["nobody"] = {}

        self.visitor = self.admin.with_key(None)
        # A refusal that comes before the body is read ends the connection, which a next request could race with.
        self.visitor.session.headers["Connection"] = "close"
        self.sign_in("admin-user", "/console/setup", key=ADMIN_KEY, user="admin-user")
        for name, partner in {"operator-user": "", "east-user": "east", "west-user": "west"}.items():
            page = self.submit("admin-user", "/console/user", name=name, role="operator", partner=partner)
            self.sign_in(name, re.search(r"/console/setup\?token=\w+", page.text)[0])

    def key(self, *scopes, partner=None):
        return self.admin.call("POST", "/v1/keys", {"scopes": scopes, "partner": partner}, 201)

    def sign_in(self, name, path, **fields):
        self.callers[name] = {"Cookie": cookie_from(self.submit("nobody", path, password=PASSWORD, **fields))}

    def request(self, headers, method, path, **options):
        self.visitor.session.cookies.clear()
        return self.visitor.request(method, path, headers=headers, allow_redirects=False, **options)

    def token_in(self, page, headers):
        """What a form of this caller's must carry."""
        found = re.search(r'name="csrf" value="(\w*)"', self.request(headers, "GET", page).text)
        return found[1] if found else ""

    def submit(self, caller, path, **fields):
        headers = self.callers[caller]
        return self.request(headers, "POST", path, data={"csrf": self.token_in("/console/account", headers)} | fields)


class Things:
    """Each is made when it is first asked for, so a request that uses one up needs only a new `Things`."""

    def __init__(self, estate):
        self.estate, self.admin, self.owner = estate, estate.admin, estate.owner
        self.url, self.new, self.private = estate.up.url, unique("new"), PRIVATE

    def __getitem__(self, name):
        return getattr(self, name)

    def put(self, collection, settings, client=None):
        name = unique("thing")
        (client or self.admin).request("PUT", f"/v1/{collection}/{name}", json=settings).raise_for_status()
        return name

    @cached_property
    def recipient(self):
        return self.owner.person(PRIVATE, inbox=None)

    @cached_property
    def group(self):
        return self.owner.group(self.recipient)

    @cached_property
    def message(self):
        """It asks for a reply, escalates, and has failed."""
        steps = [{"to": [self.recipient], "after": "9h"}]
        gone = self.owner.register(http=self.estate.gone.url)
        message = self.owner.send(gone, short=PRIVATE, body=PRIVATE, reply={}, escalation=steps)
        self.failed = self.owner.delivery(message, "failed")["id"]
        return message

    @cached_property
    def delivery(self):
        return self.message and self.failed

    @cached_property
    def order(self):
        """It is in the tray."""
        message = self.estate.relay.send("east", order("dispatch", unique("case"), PRIVATE))
        return self.admin.delivery(message, "failed")["id"]

    @cached_property
    def key(self):
        return self.estate.key("metrics")["id"]

    @cached_property
    def partner(self):
        return self.put("partners", {"name": PRIVATE, "url": self.url})

    @cached_property
    def interface(self):
        return self.put("interfaces", {})

    @cached_property
    def rule(self):
        return self.put("alarm-rules", {"kind": "dead_letters", "notify": [self.recipient]})

    @cached_property
    def gateway(self):
        self.admin.call("PUT", "/v1/gateways/fax", self.estate.gateway, 204)
        return "fax"

    @cached_property
    def checkup(self):
        return self.admin.call("POST", "/v1/checkups", status=202)["id"]

    @cached_property
    def sensor(self):
        name = unique("gauge")
        answer = self.owner.request("POST", "/sas", data=sample_event("SasAdvertise", SENSOR_ID=name)["body"])
        self.advertised = etree.fromstring(answer.content).findtext("{*}PublicationID")
        return name

    @cached_property
    def publication(self):
        return self.sensor and self.advertised

    @cached_property
    def offering(self):
        return self.owner.get(f"/v1/sensors/{self.sensor}")["offering"]

    def subscribe(self, **settings):
        settings |= {"name": PRIVATE, "sensors": [self.sensor]}
        return self.owner.call("POST", "/v1/subscriptions", settings, 201)["id"]

    @cached_property
    def subscription(self):
        return self.subscribe()

    def stream(self, kind, **settings):
        named = [self.estate.owner_id]
        return self.put(kind, {"readers": named, "publishers": named, **settings})

    @cached_property
    def topic(self):
        name = self.stream("topics")
        self.owner.call("POST", f"/v1/topics/{name}/entries", {"body": PRIVATE}, 201)
        return name

    @cached_property
    def shared_topic(self):
        """Any key with the scope may read it."""
        return self.put("topics", {"readers": ["*"]})

    @cached_property
    def reader(self):
        return self.put(f"topics/{self.shared_topic}/subscriptions", {}, self.owner)

    @cached_property
    def queue(self):
        """Its first entry has been set aside, and its second is leased."""
        name = self.stream("queues", tries=1)
        self.owner.call("POST", f"/v1/queues/{name}/entries", [{"body": PRIVATE}] * 2, 201)
        (first,) = self.owner.call("POST", f"/v1/queues/{name}/receive?limit=1")["items"]
        self.owner.call("POST", f"/v1/queues/{name}/release", {"receipts": [first["receipt"]]})
        (self.leased,) = self.owner.call("POST", f"/v1/queues/{name}/receive?limit=1")["items"]
        return name

    @cached_property
    def receipt(self):
        return self.queue and self.leased["receipt"]

    def new_board(self, title, **settings):
        name = self.stream("boards", title=title, **settings)
        self.owner.call("POST", f"/v1/boards/{name}/notices", {"title": title, "opinions": {}}, 201)
        return name

    @cached_property
    def board(self):
        return self.new_board(PRIVATE)

    @cached_property
    def public_board(self):
        return self.new_board("Year 3", public=True)

    @cached_property
    def other_board(self):
        return self.new_board("Year 4")

    def new_account(self, board, role):
        answer = self.admin.request("POST", f"/v1/boards/{board}/accounts", data=f"name,role\n{unique(role)},{role}\n")
        return answer.json()["items"][0]

    @cached_property
    def account(self):
        return self.new_account(self.board, "reader")["id"]

    @cached_property
    def entry_code(self):
        return self.new_account(self.board, "reader")["link"].split("code=")[1]

    def member(self, board, role):
        """The headers of somebody who has signed in to the board of that name."""
        link = self.new_account(self[board], role)["link"].removeprefix(self.admin.url)
        return {"Cookie": cookie_from(self.estate.submit("nobody", link))}

    @cached_property
    def reply_token(self):
        self.owner.send(self.recipient, short=PRIVATE, reply={})
        return path_in(json.dumps(eventually(lambda: self.owner.get(f"/v1/inboxes/{self.recipient}")["items"])))[3:]

    @cached_property
    def read_token(self):
        message = self.owner.send(self.owner.register(sms="+12025550101"), short=PRIVATE, body=PRIVATE)
        id = self.owner.delivery(message, "accepted")["id"].encode()
        (sms,) = [request.body for request in self.estate.up.received if id in request.body]
        return json.loads(sms)["text"][-16:]

    def mailed_token(self, kind, readings, **settings):
        self.address = f"{unique('duty')}@example.org"
        self.subscribe(endpoints=[{"channel": "email", "address": self.address}], **settings)
        for value in readings:
            self.owner.call("POST", "/v1/observations", {"sensor": self.sensor, "value": value})
        return path_in(self.estate.mail_server.subject_and_text(self.address)[1], kind)[3:]

    @cached_property
    def renewal_token(self):
        return self.mailed_token("r", [], expires=str(time.time() + 4))

    @cached_property
    def unsubscribe_token(self):
        return self.mailed_token("u", [6])

    @cached_property
    def suspension(self):
        self.estate.submit("nobody", f"/u/{self.unsubscribe_token}")
        return next(one["id"] for one in self.admin.every("/v1/suspensions") if one["address"] == self.address)
