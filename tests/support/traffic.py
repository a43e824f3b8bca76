"""Senders of every kind of work that go on through faults, and a check of what they were promised."""

import itertools
import re
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import requests

from support import ADMIN_KEY, eventually
from support.relay import Relay, order

# An interrupted attempt uses a retry, so the schedule is as long as it may be.
SETTINGS = {"retry_schedule": ",".join(["100ms"] * 50), "tick": "500ms", "attempt_timeout": "45s"}
LABEL = re.compile(rb"label-(\w+)-(\d+)")


def label_in(body):
    sender, number = LABEL.search(body).groups()
    return sender.decode(), int(number)


class Traffic:
    """Of each kind there is a careful sender, who repeats what was not answered under an idempotency key, and a
    careless one, who goes on to the next. Each piece of work has a label: its sender and its number."""

    def __init__(self, server, receiver):
        self.server, self.admin = server, server.admin
        single, pushed, *members = (receiver.hook() for _ in range(5))
        self.recipient = self.admin.register(http=single.url)
        self.group = self.admin.group(*(self.admin.register(http=member.url) for member in members))
        self.relay = Relay(server, receiver)
        self.partner, partner = self.relay.hooked()
        self.admin.call("PUT", "/v1/topics/gates", {}, 201)
        subscription = {"to": [self.admin.register(http=pushed.url)]}
        self.admin.call("PUT", "/v1/topics/gates/subscriptions/pushed", subscription, 201)
        self.hooks = {"message": [single], "group": members, "order": [partner], "entry": [pushed]}
        self.accepted, self.refusals, self.unanswered = {kind: {} for kind in self.hooks}, [], []
        self.stopping, self.pool = threading.Event(), ThreadPoolExecutor(8)

    def __enter__(self):
        self.senders = [self.pool.submit(self.send, kind, careful) for kind in self.hooks for careful in (True, False)]
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for sender in self.senders:
            sender.result()

    def request_for(self, kind, sender, number):
        label = f"label-{sender}-{number}"
        if kind == "order":
            body = order("dispatch", f"{sender}-{number // 10}", label)
            return self.relay.city.key, f"/relay/{self.partner}", {"data": body}
        if kind == "entry":
            return ADMIN_KEY, "/v1/topics/gates/entries", {"json": {"body": label}}
        to = self.group if kind == "group" else self.recipient
        return ADMIN_KEY, "/v1/messages", {"json": {"to": [to], "short": "Rising", "body": label}}

    def send(self, kind, is_careful):
        sender, client = "careful" if is_careful else "careless", self.admin.with_key(None)
        for number in itertools.count():
            key, path, body = self.request_for(kind, sender, number)
            headers = {"Authorization": f"Bearer {key}"} | {"Idempotency-Key": f"{kind}-{number}" * is_careful}
            while True:
                if self.stopping.is_set():
                    return
                if answer := self.post(client, path, headers=headers, **body):
                    self.accepted[kind][sender, number] = answer.text
                    break
                time.sleep(0.02)
                if not is_careful:
                    break

    def post(self, client, path, **options):
        try:
            answer = client.request("POST", path, **options)
        except requests.RequestException as error:
            return self.unanswered.append(type(error))
        if answer.ok:
            return answer
        assert answer.status_code == 503 and answer.headers["Retry-After"], (path, answer.status_code, answer.text)
        return self.refusals.append(path)

    def wait(self, look):
        """A sender ends early only by failing."""
        eventually(lambda: [sender.result() for sender in self.senders if sender.done()] or look())

    def advance(self, count):
        """Waits until `count` more of each kind have been accepted."""
        goals = {kind: len(accepted) + count for kind, accepted in self.accepted.items()}
        self.wait(lambda: all(len(self.accepted[kind]) >= goal for kind, goal in goals.items()))

    def assert_nothing_lost(self):
        """Returns the figures."""
        for kind, hooks in self.hooks.items():
            for hook in hooks:
                self.await_arrival(hook, self.accepted[kind].keys())
        for state in ("pending", "retrying"):
            eventually(lambda state=state: not self.admin.every("/v1/deliveries", state=state, limit=1000))
        assert self.admin.every("/v1/deliveries", state="failed") == []
        repeats = sum(self.assert_repeats_were_interrupted(hook) for hooks in self.hooks.values() for hook in hooks)
        self.assert_cases_kept_their_order()
        self.assert_the_topic_is_as_answered()
        return {kind: len(accepted) for kind, accepted in self.accepted.items()} | {"repeats": repeats}

    def await_arrival(self, hook, labels):
        """A long backlog may take its time, so long as it shrinks."""

        def missing():
            return labels - {label_in(request.body) for request in list(hook.received)}

        while left := missing():
            eventually(lambda left=left: missing() < left)

    def assert_repeats_were_interrupted(self, hook):
        arrivals = Counter(
            (label_in(request.body), request.headers["webhook-id"] or request.headers["Tocsin-Delivery-Id"])
            for request in list(hook.received)
        )
        assert len({label for label, _ in arrivals}) == len(arrivals), "something arrived under two ids"
        for (_, id), count in arrivals.items():
            if count > 1:
                attempts = self.admin.get(f"/v1/deliveries/{id}")["attempts"]
                assert count - 1 <= sum(attempt["reason"] == "interrupted" for attempt in attempts), attempts
        return arrivals.total() - len(arrivals)

    def assert_cases_kept_their_order(self):
        cases = defaultdict(list)
        for sender, number in dict.fromkeys(label_in(request.body) for request in self.hooks["order"][0].received):
            cases[sender, number // 10].append(number)
        assert [numbers for numbers in cases.values() if numbers != sorted(numbers)] == []

    def assert_the_topic_is_as_answered(self):
        entries = []
        while page := self.admin.get("/v1/topics/gates/entries", after=len(entries), limit=1000)["items"]:
            entries += page
        assert [entry["seq"] for entry in entries] == list(range(1, len(entries) + 1))
        labels = [label_in(entry["body"].encode()) for entry in entries]
        for label, answer in self.accepted["entry"].items():
            assert labels[int(re.search(r'"seq":(\d+)', answer)[1]) - 1] == label
        for sender in ("careful", "careless"):
            own = [label for label in labels if label[0] == sender]
            assert own == sorted(set(own))
