"""Starting and stopping `tocsin serve`."""

import http.client
import json
import os
import pty
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from support import ADMIN_KEY, TARGET, eventually
from support.standalone import clean_environment

BINARY = TARGET / "debug/tocsin"


def paste(greeting):
    lines = "\n".join(line for line in greeting.splitlines() if line.startswith("  "))
    printed = subprocess.run(
        ["bash", "-ec", lines], env=clean_environment(), capture_output=True, text=True, check=True
    )
    return json.loads(printed.stdout.splitlines()[-1])


def test_the_first_start_keeps_the_key_out_of_a_log_and_its_lines_work(serve):
    server = serve(admin_key=None, allow_nets=None)
    key_file = server.folder / "tocsin-data/admin-key"
    key = key_file.read_text().strip()
    assert (key_file.stat().st_mode & 0o777, key_file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert paste(server.greeting)["items"][0]["body"] == "The river is at 5.2 m"
    assert server.stop(signal.SIGTERM) == 0
    assert key not in server.greeting + server.log() and "token=" not in server.greeting
    assert key.encode() not in (key_file.parent / "tocsin.db").read_bytes()
    server.start()
    assert len(server.admin.with_key(key).every("/v1/keys")) == 1


def test_a_terminal_is_shown_the_key_and_the_first_admins_link_once(tmp_path):
    def start_and(then):
        ours, theirs = pty.openpty()
        command = [BINARY, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, cwd=tmp_path, env=clean_environment(), stdout=theirs) as process:
            try:
                greeting = ""
                while "/v1/inboxes" not in greeting or not greeting.endswith("\r\n\r\n"):
                    greeting += os.read(ours, 4096).decode()
                then(greeting)
            finally:
                process.terminate()
        return re.findall(r"tocsin_\w{32}", greeting)

    def use(greeting):
        link, form = re.search(r"http\S+/setup\?token=\w+", greeting)[0], {"user": "me", "password": "a long password"}
        assert "Overview" in requests.Session().post(link, data=form).text
        assert requests.post(link, data=form | {"user": "somebody else"}).status_code == 404
        assert paste(greeting)["items"]

    assert start_and(use)
    assert not (tmp_path / "tocsin-data/admin-key").exists()
    assert not start_and(str)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--retry-schedule 10", "such as 200ms"),
        ("--allow-nets intranet", "TOCSIN_ALLOW_NETS: 'intranet'"),
        ("--mail-from a@example.org", "needs TOCSIN_SMTP_URL"),
        ("--smtp-url smtp://127.0.0.1:1", "needs TOCSIN_MAIL_FROM"),
        ("--smtp-url imap://me:hunter2@127.0.0.1 --mail-from a@example.org", "TOCSIN_SMTP_URL"),
        ("--sms-provider sns", "only on AWS"),
        ("--public-url alerts.example.org", "TOCSIN_PUBLIC_URL"),
        ("--attempt-timeout 5m", "at most 45s"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(tmp_path, flags, words):
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", *flags.split()]
    ended = subprocess.run(command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True, timeout=30)
    assert ended.returncode != 0 and words in ended.stderr and "hunter2" not in ended.stderr


@pytest.mark.parametrize("size", [10, 100_000], ids=["small", "large, and so on other threads"])
def test_sigterm_lets_an_attempt_finish(serve, receiver, size):
    server, release = serve(), threading.Event()
    hook = receiver.hook(lambda handler: release.wait() and handler.reply(200))
    message = server.admin.send(server.admin.register(http=hook.url), body="x" * size)
    hook.wait()
    server.process.terminate()
    eventually(lambda: "stopping" in server.log())
    release.set()
    assert server.process.wait(60) == 0
    server.start()
    assert len(server.admin.delivery(message, "delivered")["attempts"]) == len(hook.received) == 1


def test_every_accepted_message_arrives_after_kill_9_under_load(serve, receiver):
    server, hooks, accepted = serve(), [receiver.hook(), receiver.hook()], set()
    first, second = (server.admin.register(http=hook.url) for hook in hooks)
    group = server.admin.group(first, second)

    def send_until_it_dies(sender):
        client = server.admin.with_key(ADMIN_KEY)
        with pytest.raises(requests.RequestException):
            while True:
                accepted.add((client.send(group if sender % 4 == 0 else first), sender % 4 == 0))

    for round in range(1, 5):
        with ThreadPoolExecutor(16) as senders:
            running = senders.map(send_until_it_dies, range(16))
            eventually(lambda goal=300 * round: len(accepted) >= goal)
            server.stop(signal.SIGKILL)
            list(running)
        server.start()

    def arrived(hook):
        return {request.headers["webhook-id"].split("-")[0] for request in list(hook.received)}

    eventually(lambda: {message for message, _ in accepted} <= arrived(hooks[0]))
    eventually(lambda: {message for message, to_group in accepted if to_group} <= arrived(hooks[1]))
    eventually(lambda: all(item["state"] == "delivered" for item in server.admin.every("/v1/deliveries", limit=1000)))
    ids = [request.headers["webhook-id"] for hook in hooks for request in hook.received]
    for repeated in {id for id in ids if ids.count(id) > 1}:
        assert server.admin.get(f"/v1/deliveries/{repeated}")["attempts"][0]["reason"] == "interrupted"


def test_a_retry_that_came_due_while_stopped_is_sent_on_start(serve, receiver):
    server, hook = serve(retry_schedule="1s", tick="1h"), receiver.hook(500)
    message = server.admin.send(server.admin.register(http=hook.url))
    server.admin.delivery(message, "retrying")
    server.stop()
    hook.answer = 200
    threading.Event().wait(1)
    server.start()
    assert server.admin.delivery(message, "delivered")["retries"] == 1


def test_each_good_tick_calls_the_heartbeat_url(serve, receiver):
    hook = receiver.hook()
    serve(tick="50ms", heartbeat_url=f"{hook.url}?check=7")
    assert {request.path.split("?")[1] for request in hook.wait(3)} == {"check=7"}


def test_the_log_holds_no_key_address_or_body(serve, receiver):
    server = serve(log="debug", retry_schedule="10ms")
    client = server.admin.with_scopes("register", "notify")
    message = client.send(client.register(http=receiver.hook(500).url + "?token=hunter2"), body="confidential")
    client.request("GET", "/v1/deliveries", params={"authkey": client.key})
    assert client.delivery(message, "failed")["id"] in server.log()
    assert not any(
        secret in server.log() for secret in (client.key, ADMIN_KEY, "hunter2", "confidential", receiver.url)
    )


def test_a_waiting_reader_does_not_hold_up_a_stop(serve):
    # With this deadline the server gives up after six seconds, and would cut the reader off.
    server = serve(attempt_timeout="1s")
    server.admin.call("PUT", "/v1/topics/gates", {}, 201)
    reader = http.client.HTTPConnection(server.url.removeprefix("http://"))
    reader.request("GET", f"/v1/topics/gates/entries?wait=20s&authkey={ADMIN_KEY}")
    server.admin.with_key(ADMIN_KEY).call("PUT", "/v1/topics/other", {}, 201)
    assert server.stop(signal.SIGTERM) == 0 and json.load(reader.getresponse())["items"] == []
