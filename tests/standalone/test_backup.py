"""Backups of a standalone server, and getting back in."""

import gzip
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ADMIN_KEY, eventually
from support.command import Command
from support.standalone import Standalone


def test_a_backup_under_load_is_of_one_moment(serve, tmp_path):
    server, done, published = serve(), threading.Event(), []
    server.admin.call("PUT", "/v1/topics/gates", {}, 201)

    def publish(_):
        client = server.admin.with_key(ADMIN_KEY)
        while not done.is_set():
            published.append(client.call("POST", "/v1/topics/gates/entries", {"body": "x" * 4000}, 201)["seq"])

    with ThreadPoolExecutor(4) as senders:
        try:
            running = senders.map(publish, range(4))
            before = max(eventually(lambda: len(published) > 1500 and list(published)))
            Command()("export", "--data", tmp_path / "tocsin-data", file := tmp_path / "backup.gz")
            refused = Command(server.admin).run("export", tmp_path / "torn.gz", code=1)
        finally:
            done.set()
        list(running)
    assert "kept changing (entries, logs)" in refused.stderr and not (tmp_path / "torn.gz").exists()
    assert file.stat().st_mode & 0o777 == 0o600 and not [*tmp_path.glob(".tmp*")]
    (other := tmp_path / "other").mkdir()
    Command()("import", "--data", other / "tocsin-data", file)
    with Standalone(other) as restored:
        last = restored.admin.get("/v1/topics/gates")["last"]
        lines = Command(restored.admin)("topics", "read", "gates").splitlines()
        assert last >= before and [int(line.split()[0]) for line in lines] == list(range(1, last + 1))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda packed: packed[:-30], "cut short or damaged"),
        (lambda packed: packed[:-6] + b"xx" + packed[-4:], "cut short or damaged"),
        (lambda packed: gzip.compress(b"\n".join(gzip.decompress(packed).splitlines()[:-1])), "cut short or damaged"),
        (lambda packed: gzip.compress(gzip.decompress(packed).replace(b'export":1', b'export":2')), "newer Tocsin"),
        (lambda packed: gzip.compress(gzip.decompress(packed).replace(b'"data":"AZ', b'"data":"Ap')), "format 2"),
        (gzip.decompress, "has been unpacked"),
    ],
)
def test_a_damaged_file_is_refused_before_anything_is_stored(serve, tmp_path, damage, words):
    server = serve()
    server.admin.register(inbox=None)
    Command(server.admin)("export", file := tmp_path / "backup.gz")
    file.write_bytes(damage(file.read_bytes()))
    assert words in Command().run("import", "--data", tmp_path / "new", file, code=1).stderr
    assert not (tmp_path / "new").exists()


def test_neither_command_writes_over_anything(serve, tmp_path):
    server, data, file = serve(), tmp_path / "tocsin-data", tmp_path / "backup.gz"
    server.admin.register(inbox=None)
    assert "not an earlier export" in Command().run("export", "--data", data, data / "tocsin.db", code=1).stderr
    assert "holds no Tocsin database" in Command().run("export", "--data", tmp_path, file, code=1).stderr
    for _ in range(2):
        Command()("export", "--data", data, file)
    assert "another Tocsin is using it" in Command().run("import", "--data", data, file, code=1).stderr
    assert "running server takes no import" in Command(server.admin).run("import", file, code=1).stderr
    Command(server.admin.with_scopes("operator")).run("export", file, code=3)
    server.stop()
    assert "already holds data" in Command().run("import", "--data", data, file, code=1).stderr


def test_a_lost_admin_key_is_replaced(serve, tmp_path):
    server, data = serve(admin_key=None), tmp_path / "tocsin-data"
    lost = (data / "admin-key").read_text().strip()
    other = server.admin.with_key(lost).with_scopes("admin")
    server.stop(signal.SIGTERM)
    key = Command()("keys", "recover", "--data", data)
    server.start()
    assert (data / "admin-key").read_text().strip() == key
    assert [server.admin.with_key(one).request("GET", "/v1/keys").status_code for one in (lost, key, other.key)] == [
        401,
        200,
        200,
    ]


def test_an_import_keeps_to_a_new_store_and_leaves_a_way_in(serve, tmp_path):
    server, data, file = serve(), tmp_path / "tocsin-data", tmp_path / "backup.gz"
    server.admin.with_scopes("publish")
    server.admin.call("PUT", "/v1/interfaces/mine", {}, 204)
    server.stop()
    Command()("export", "--data", data, file)
    assert "already holds data" in Command().run("import", "--data", data, file, code=1).stderr
    (other := tmp_path / "other").mkdir()
    Command()("import", "--data", other / "tocsin-data", file)
    with Standalone(other, admin_key=None) as moved:
        assert "mine" in moved.admin.with_key((other / "tocsin-data/admin-key").read_text().strip()).get(
            "/v1/interfaces"
        )
