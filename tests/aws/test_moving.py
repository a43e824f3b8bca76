"""A whole installation goes from SQLite to DynamoDB and back."""

import gzip
import json
import signal

from support import eventually, installation
from support.clock import FakeClock
from support.command import Command
from support.stack import PUBLIC_URL, Stack, aws
from support.standalone import Standalone


def items_in(file):
    items = map(json.loads, gzip.decompress(file.read_bytes()).splitlines()[1:-1])
    return {item["key"]: item for item in items if not item["key"].startswith("audit/")}


def test_an_installation_from_sqlite_finishes_its_waiting_retries_on_aws(serve, tmp_path, receiver):
    stack = Stack(tmp_path, Workers="paused")
    # Two hours ago, so that its retries are due by now.
    clock = FakeClock(tmp_path, -2 * 3600)
    source = serve(environment=clock.environment, public_url=PUBLIC_URL, **installation.SETTINGS)
    facts = installation.fill(source, receiver)
    source.stop(signal.SIGTERM)
    first, second, on_aws = tmp_path / "first.gz", tmp_path / "second.gz", Command(stack.admin)
    Command(**clock.environment)("export", "--data", tmp_path / "tocsin-data", first)
    on_aws("import", first)
    assert "already holds data" in on_aws.run("import", first, code=1).stderr

    on_aws("export", second)
    lasting = {key: item for key, item in items_in(first).items() if key in items_in(second) or "expires" not in item}
    assert items_in(second) == lasting and len(lasting) > 60
    (back := tmp_path / "back").mkdir()
    Command()("import", "--data", back / "tocsin-data", second)
    with Standalone(back, FakeClock(back, -2 * 3600 + 300).environment, public_url=PUBLIC_URL) as again:
        installation.assert_holds(again, facts)

    installation.assert_holds(stack, facts)
    hooks = installation.mend(stack, receiver)
    stack.update(Workers="running")
    stack.tick()
    installation.assert_retries_finish(stack, facts, *hooks)


def test_nothing_runs_until_an_import_is_finished(tmp_path, serve, receiver):
    stack, source, hook = Stack(tmp_path), serve(retry_schedule="1s"), receiver.hook(503)
    message = source.admin.send(source.admin.register(http=hook.url))
    source.admin.delivery(message, "retrying")
    source.stop(signal.SIGTERM)
    Command()("export", "--data", tmp_path / "tocsin-data", file := tmp_path / "export.gz")
    export = json.loads(gzip.decompress(file.read_bytes()).splitlines()[0])["id"]
    # The delivery has come and its recipient has not: an attempt now would cancel it.
    deliveries = [item for key, item in items_in(file).items() if key.startswith("deliveries/")]
    stack.admin.call("POST", "/v1/import", {"export": export, "items": deliveries, "is_last": False}, 204)
    assert "import is unfinished" in stack.admin.call("GET", "/health", status=503)["detail"]
    assert (
        "import is unfinished" in aws("lambda").invoke(FunctionName=stack.resources["Tick"])["Payload"].read().decode()
    )
    other = {"export": message, "items": [], "is_last": True}
    assert "another file" in stack.admin.call("POST", "/v1/import", other, 409)["detail"]
    hook.answer = 200
    Command(stack.admin)("import", file)
    eventually(lambda: stack.tick() or stack.admin.get(f"/v1/deliveries/{message}-0")["state"] == "delivered")
