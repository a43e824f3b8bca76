"""The `tocsin` command as a client of both runtimes."""

import json
import subprocess
from datetime import date, timedelta

import pytest

from support import ROOT, eventually, free_port
from support.client import Client
from support.command import Command
from support.relay import order, unique


@pytest.fixture
def admin(tocsin):
    return Command(tocsin.admin)


def test_sending_following_and_resending(api, receiver):
    command, hook = Command(api), receiver.hook(410)
    pump = command("recipients", "add", "Pump \x1b[2Jstation", "--http", hook.url)
    command("recipients", "add", "值班室", "--inbox")
    command("recipients", "add", "Night shift", "--member", pump, "--member", "值班室")
    table = command("recipients", "list").splitlines()
    assert table[0].split() == ["ID", "NAME", "REACHED", "AT"] and len(table) == 4 and hook.url in table[3]

    body = "line one\n\x1b]0;title\x07 水位"
    sent = command.run("send", "--to", "night  SHIFT", "--body", "-", "--wait", "60s", "--json", code=6, input=body)
    assert "1 of 2 deliveries" in sent.stderr and hook.received[0].body.decode() == body
    (failed,) = [delivery["id"] for delivery in json.loads(sent.stdout) if delivery["state"] == "failed"]
    assert command("recipients", "inbox", "值班室").endswith("line one  ]0;title  水位")
    assert [row["id"] for row in command.json("deliveries", "list", "--state", "failed")] == [failed]
    hook.answer = 200
    command("resend", failed)
    eventually(lambda: command.json("deliveries", "show", failed)["state"] == "delivered")
    assert "outcome=failed reason=gone" in command("deliveries", "show", failed)
    assert "delivered" in command("send", "--to", pump, "Rising", "--wait", "60s")
    assert len({command("send", "--to", pump, "Once", "--idempotency-key", "k") for _ in range(2)}) == 1
    assert "--all lists them" in command.run("deliveries", "list", "--limit", "1").stderr


def test_each_kind_of_failure_has_its_exit_code(tocsin, api):
    command = Command(api)
    for _ in range(2):
        command("recipients", "add", "Twin", "--inbox")
    assert "several are called" in command.run("send", "--to", "twin", "x", code=1).stderr
    assert "endpoints[0].address" in command.run("recipients", "add", "x", "--http", "ftp://x", code=1).stderr
    command.run("send", "x", code=2)
    assert "scope 'admin'" in command.run("keys", "list", code=3).stderr
    assert "TOCSIN_KEY" in Command(api.with_key("")).run("keys", "list", code=3).stderr
    assert "no recipient is called" in command.run("send", "--to", "Nobody", "x", code=4).stderr
    command.run("deliveries", "show", "no such id", code=4)
    assert "does not answer" in Command(Client(f"http://127.0.0.1:{free_port()}")).run("keys", "list", code=5).stderr


def test_keys_and_partners(tocsin, admin, receiver):
    name, code, hook = unique("logger"), unique("east"), receiver.hook()
    key = tocsin.admin.with_key(admin("keys", "add", name, "--scopes", "register,notify"))
    (id,) = [row["id"] for row in admin.json("keys", "list", "--all") if row["name"] == name]
    Command(key)("recipients", "list")
    admin("keys", "revoke", id)
    Command(key).run("recipients", "list", code=3)

    made = admin("partners", "set", code, "--address", hook.url, "--username", "u", "--password-file", "-", input="p\n")
    assert "tocsin_" in made and admin("partners", "set", code, "--name", "东区") == "Changed."
    tocsin.admin.request("POST", f"/relay/{code}", data=order("dispatch", "1"))
    assert hook.wait()[0].headers["Authorization"] == "Basic dTpw" and "东区" in admin("partners", "list")
    admin("partners", "remove", code)
    admin.run("partners", "show", code, code=4)


def test_sensors(admin, tmp_path):
    gauge, file = unique("gauge"), tmp_path / "logger.csv"
    admin("sensors", "set", gauge, "--property", "water level", "--unit", "m", "--latitude", "-33", "--longitude", "18")
    assert admin.json("sensors", "set", gauge, "--name", "胥江")["position"] == {"latitude": -33, "longitude": 18}
    file.write_bytes(f"时间;水位 (cm)\n{date.today() - timedelta(2)} 14:18;412,5\n".encode("gbk"))
    assert admin.json("sensors", "load", file, "--sensor", gauge, "--charset", "gbk")["readings"] == 1
    admin("sensors", "publish", gauge, "-20", "--unit", "cm")
    assert [[*row["values"].values()] for row in admin.json("sensors", "readings", gauge)] == [[4.125], [-0.2]]
    assert "=-0.2" in admin("sensors", "list", "--text", gauge)
    admin("sensors", "remove", gauge)


def test_topics_are_published_to_read_and_followed(admin):
    topic = unique("gates")
    admin("topics", "set", topic, "--readers", "*")
    assert admin.json("topics", "set", topic, "--ttl", "1h")["settings"]["readers"] == ["*"]
    lines = "".join(f"entry {number}\r\n" for number in range(1500))
    assert admin.json("topics", "publish", topic, input=lines + "\n") == {"published": 1500, "last": 1500}
    read = admin("topics", "read", topic, "--json").splitlines()
    assert [json.loads(line)["body"] for line in read] == lines.splitlines()
    with admin.start("topics", "read", topic, "--follow", "--after", "1499", "--json") as follower:
        try:
            assert json.loads(follower.stdout.readline())["seq"] == 1500
            admin("topics", "publish", topic, "new", "--property", "gate=2")
            assert json.loads(follower.stdout.readline())["properties"] == {"gate": "2"}
            follower.stdout.close()
            admin("topics", "publish", topic, "unread")
            assert follower.wait(60) == 0
        finally:
            follower.kill()


def test_apply_checks_all_first_and_changes_only_what_differs(tocsin, receiver, tmp_path):
    code, desk, hook, file = unique("east"), unique("desk"), receiver.hook(), tmp_path / "tocsin.toml"
    command, desk_id = Command(tocsin.admin, SECRET="hunter2"), tocsin.admin.person(desk, inbox=None)
    text = f"""
        [partners.{code.upper()}]
        url = "{hook.url}"
        username = "tocsin"
        password = "${{SECRET}}"
        [interfaces.{code}]
        case_element = "caseNo"
        [alarm_rules.{code}]
        kind = "tray"
        partner = "{code}"
        notify = ["{desk}"]
        repeat = "2h"
    """

    def effects(text, *flags, by=command):
        file.write_text(text, encoding="utf-16")
        return [(row["effect"], *row["settings"]) for row in by.json("apply", file, *flags) if row["name"] == code]

    assert effects(text, "--dry-run") == [("added",)] * 3
    for bad, words in [
        (text.replace("2h", "soon"), f"alarm_rules.{code}.repeat"),
        (text.replace(f'partner = "{code}', 'partner = "x'), "there would be no partner x"),
        (text.replace('username = "tocsin"', 'headers = "key: hunter2"'), "line 4: expected a map"),
        (text.replace("{SECRET}", "SECRET"), "needs braces"),
        (text.replace("SECRET", "UNSET"), "variable UNSET"),
        (text.replace('password = "${SECRET}"', 'pasword = "hunter2"'), "line 5: unknown field `pasword`"),
    ]:
        refusal = command.run("apply", "-", input=bad, code=1).stderr
        assert words in refusal and "hunter2" not in refusal
    tocsin.admin.call("GET", f"/v1/partners/{code}", status=404)
    assert "tocsin_" not in command("apply", "-", input=text)
    assert tocsin.admin.get(f"/v1/alarm-rules/{code}")["notify"] == [desk_id]
    assert effects(text) == [("unchanged",)] * 3
    changed = effects(text.replace("2h", "3h"), by=Command(tocsin.admin, SECRET="other"))
    assert changed == [("changed", "password"), ("unchanged",), ("changed", "repeat")]
    assert effects("[alarm_rules]") == [("unlisted",)] and effects("[alarm_rules]", "--prune", "--dry-run") == [
        ("removed",)
    ]
    tocsin.admin.call("DELETE", f"/v1/alarm-rules/{code}", status=204)


def test_apply_prunes_only_what_is_safe_to_lose(serve, receiver):
    server = serve()
    command = Command(server.admin, EAST_PASSWORD="p")
    command("recipients", "add", "Duty desk", "--inbox")
    command("apply", ROOT / "examples/city/tocsin.toml", "--prune")
    assert "no partner city" in command.run("apply", "-", "--prune", input="[partners.west]", code=1).stderr
    command("partners", "set", "east", "--address", receiver.hook(503).url)
    message = server.admin.request("POST", "/relay/east", data="<a/>").headers["Tocsin-Message-Id"]
    waiting, emptied = server.admin.delivery(message, "retrying")["id"], "[partners.west]\n[alarm_rules]"
    assert "orders still wait" in command.run("apply", "-", "--prune", "--dry-run", input=emptied, code=1).stderr
    assert command.json("resend", "--all") == {"resending": False}
    command.run("resend", "--partner", "nosuch", code=4)
    command("deliveries", "discard", waiting)
    command("apply", "-", "--prune", input=emptied)
    assert [row["code"] for row in command.json("partners", "list")] == ["west"]
    assert set(server.admin.get("/v1/alarm-rules")) == {"tray", "rejected", "backlog", "budget"}
    assert "dispatch" in server.admin.get("/v1/interfaces")


@pytest.mark.parametrize("answer", [200, 202, (200, {}, b"{}"), (200, {}, b"<html>")])
def test_another_servers_answer_is_no_success(receiver, answer):
    command = Command(Client(receiver.hook(answer).url))
    assert "check the URL" in command.run("send", "--to", "0" * 26, "Flood", code=1).stderr
    assert "check the URL" in command.run("recipients", "list", code=1).stderr


def test_a_failure_keeps_its_exit_code_when_nobody_reads(standalone, receiver):
    to = standalone.admin.register(http=receiver.hook(410).url)
    with Command(standalone.admin).start("send", "--to", to, "x", "--wait", "60s") as sending:
        sending.stdout.close()
        assert sending.wait(60) == 6


def test_bash_completes_a_command():
    script = (
        Command()("completions", "bash") + "\nCOMP_WORDS=(tocsin topics pu); COMP_CWORD=2; _tocsin tocsin pu topics"
    )
    assert subprocess.check_output(["bash", "-c", script + '; echo "$COMPREPLY"'], text=True) == "publish\n"
