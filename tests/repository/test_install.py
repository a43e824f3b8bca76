"""What docs/install.md has a stranger use: the archive, the systemd unit and the nginx recipe."""

import os
import re
import shutil
import socket
import subprocess
import time
from urllib.parse import quote

import pytest
import trustme

from support import ADMIN_KEY, ROOT, TARGET, eventually, free_port, lacking
from support.client import Client
from support.standalone import Standalone, clean_environment

GUIDE = (ROOT / "docs/install.md").read_text()
BINARY = TARGET / "debug/tocsin"
UNIT = ROOT / "infra/systemd/tocsin.service"
PASSWORD = "correct horse battery"


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:{ROOT}/.venv/ci/bin:/usr/sbin") or lacking(name)


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


def replace(text, changes):
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, str(new))
    return text


def guide_block(holding):
    (block,) = [block for block in re.findall(r"```\w+\n(.*?)```", GUIDE, re.S) if holding in block]
    return block


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    program("sha256sum")
    folder = tmp_path_factory.mktemp("archive")
    run(ROOT / "infra/release", "--binary", BINARY, "--out", ".", cwd=folder)
    run("bash", "-ec", guide_block("sha256sum"), cwd=folder)
    (top,) = [path for path in folder.iterdir() if path.is_dir()]
    return top


def test_the_archive_does_the_main_job_away_from_the_checkout(unpacked, tmp_path):
    with Standalone(tmp_path, binary=unpacked / "tocsin", admin_key=None, allow_nets=None) as server:
        lines = "\n".join(line for line in server.greeting.splitlines() if line.startswith("  "))
        inbox = run("bash", "-ec", lines + '\necho "$ID"', cwd=tmp_path, env=clean_environment()).split()[-1]
        admin = Client(server.url, (tmp_path / "tocsin-data/admin-key").read_text().strip())
        (entry,) = eventually(lambda: admin.get(f"/v1/inboxes/{inbox}")["items"])
        assert entry["short"] == "The river is at 5.2 m"
        assert admin.request("GET", "/console/console.css").ok


def test_the_archive_holds_what_the_guide_lists(unpacked):
    table = GUIDE.split("| In the archive |")[1].split("\n\n")[0]
    listed = re.findall(r"`(.+?)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.M)))
    assert "LICENSE" in listed and [name for name in listed if not (unpacked / name).exists()] == []
    for name in ("tocsin.bash", "_tocsin", "tocsin.fish"):
        assert "serve" in (unpacked / "completions" / name).read_text()


def test_the_archive_has_the_notices_of_what_is_compiled_in(unpacked):
    notices = (unpacked / "licenses/crates.txt").read_text()
    listed = set(re.findall(r"^(\S+ \S+) \(.*\)\n  By ", notices, re.M))
    with_text = {name for names in re.findall(r"^=+\nFor (.*):$", notices, re.M) for name in names.split(", ")}
    assert listed == with_text
    names = {crate.split()[0] for crate in listed}
    assert {"ring", "rusqlite", "tokio-xmpp"} <= names and "lambda_http" not in names
    # The first is from a bundled C library; the second is for a crate that ships no licence file.
    assert "Daan Leijen" in notices
    assert re.search(r"^For .*tokio-xmpp.*:\n\nMozilla Public License", notices, re.M)
    assert "Regenstrief" in notices
    assert "Rust Standard Library" in (unpacked / "licenses/rust-standard-library.html").read_text()


def test_systemd_finds_the_unit_sound_and_confined(tmp_path):
    analyze, unit = program("systemd-analyze"), tmp_path / UNIT.name
    unit.write_text(replace(UNIT.read_text(), {"/usr/local/bin/tocsin": BINARY}))
    # A misspelt directive is only a warning.
    assert UNIT.name not in run(analyze, "verify", unit)
    run(analyze, "security", "--offline=true", "--threshold=15", unit)


def test_the_unit_s_settings_start_a_server_that_keeps_its_key_out_of_the_journal(tmp_path):
    unit, settings = UNIT.read_text(), UNIT.with_suffix(".env").read_text()
    assert re.search(r"^ExecStart=\S+/tocsin serve$", unit, re.M)
    state = "/var/lib/" + re.search(r"^StateDirectory=(.+)", unit, re.M)[1]
    settings = replace(unit + settings, {state: tmp_path / "state", "127.0.0.1:8080": f"127.0.0.1:{free_port()}"})
    # The commented examples are turned on too. Nothing is sent, so their hosts are not called.
    environment = dict(re.findall(r"^(?:#|Environment=)?(TOCSIN_\w+)=(.*)", settings, re.M))
    assert [name for name in environment if f"[env: {name}" not in run(BINARY, "serve", "--help")] == []
    with Standalone(tmp_path, environment, admin_key=None) as server:
        key = (tmp_path / "state/admin-key").read_text().strip()
        assert Client(server.url, key).get("/v1/keys")["items"]
        assert key not in server.greeting + server.log()


class Proxied:
    """Tocsin behind the recipe, changed only in its addresses and paths."""

    def __init__(self, folder, serve, prefix):
        nginx, self.folder, self.port, plain_port = program("nginx"), folder, free_port(), free_port()
        self.url, self.plain_url = f"https://127.0.0.1:{self.port}{prefix}", f"http://127.0.0.1:{plain_port}{prefix}"
        self.tocsin = serve(public_url=self.url)
        authority = trustme.CA()
        certificate = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate.cert_chain_pems[0].write_to_path(folder / "fullchain.pem")
        certificate.private_key_pem.write_to_path(folder / "privkey.pem")

        changes = {
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "listen 80": f"listen 127.0.0.1:{plain_port}",
            "listen [::]": "# listen [::]",
            "server 127.0.0.1:8080": f"server {self.tocsin.url.removeprefix('http://')}",
            "/etc/ssl/tocsin": folder,
            "/var/log/nginx": folder,
        }
        site = replace((ROOT / "infra/proxy/nginx.conf").read_text(), changes)
        if prefix:
            site = replace(site, {re.search(r"location / \{.*?\}", site, re.S)[0]: guide_block("location /tocsin/")})
        buffers = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "scgi", "uwsgi"))
        # The two logs are on by default, as in Debian's own file, so that the recipe has to override them.
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log error.log; events {}\n"
            + ("user root;\n" if os.geteuid() == 0 else "")
            + f"http {{ access_log access.log; {buffers}\n{site}}}"
        )
        command = [nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
        run(*command, "-t")
        self.process = subprocess.Popen(command)

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def client(self, key=ADMIN_KEY):
        client = Client(self.url, key)
        client.session.verify = str(self.folder / "ca.pem")
        return client

    def stop(self):
        self.process.terminate()
        self.process.wait(timeout=60)


@pytest.fixture(params=["", "/tocsin"], ids=["root", "prefix"])
def proxied(request, tmp_path, serve):
    (tmp_path / "nginx").mkdir()
    site = Proxied(tmp_path / "nginx", serve, request.param)
    request.addfinalizer(site.stop)
    eventually(site.is_listening)
    return site


def test_the_largest_body_passes_the_proxy(proxied):
    # Each quotation mark is escaped, which doubles the request.
    admin, body = proxied.client(), '"' * 2**21
    inbox = admin.register(inbox=None)
    admin.send(inbox, body=body)
    (entry,) = eventually(lambda: admin.get(f"/v1/inboxes/{inbox}")["items"])
    assert entry["body"] == body


def test_an_escaped_id_and_the_public_url_survive_the_proxy(proxied):
    admin, id = proxied.client(), "urn:river/east+2"
    path = f"/v1/sensors/{quote(id, safe='')}"
    assert admin.request("PUT", path, json={"name": "East", "property": "water level", "unit": "m"}).ok
    assert admin.get(path)["id"] == id
    assert f'"{proxied.url}/wns' in admin.request("GET", "/wns?service=WNS&request=GetCapabilities").text


def test_the_console_signs_in_with_a_secure_cookie(proxied):
    account = {"user": "clerk", "password": PASSWORD}
    origin = {"Origin": f"https://127.0.0.1:{proxied.port}"}
    assert proxied.client(None).request("POST", "/console/setup", data=account | {"key": ADMIN_KEY}, headers=origin).ok
    visitor = proxied.client(None)
    assert visitor.request("GET", "/").url.startswith(f"{proxied.url}/console/sign-in")
    overview = visitor.request("POST", "/console/sign-in", data=account, headers=origin)
    assert overview.ok and overview.url == f"{proxied.url}/console/"
    (cookie,) = visitor.session.cookies
    assert cookie.secure and proxied.url.endswith(cookie.path.removesuffix("/console"))


@pytest.mark.parametrize("proxied", [""], indirect=True, ids=["root"])
def test_the_proxy_outwaits_the_longest_poll(proxied):
    admin = proxied.client()
    assert admin.request("PUT", "/v1/topics/gates", json={}).ok
    start = time.monotonic()
    assert admin.get("/v1/topics/gates/entries", after=0, wait="20s")["items"] == []
    assert time.monotonic() - start > 19


def test_the_proxy_logs_no_key_or_token(proxied):
    nobody, token, keyed = proxied.client(None), "t0kenT0kent0kenX", f"/v1/keys?authkey={ADMIN_KEY}"
    assert nobody.request("GET", keyed).ok
    for link in "amru":
        nobody.request("GET", f"/{link}/{token}", headers={"Referer": f"{proxied.url}/{link}/{token}"})
    # nginx answers the rest itself, and would write the last two to its error log.
    moved = nobody.session.get(proxied.plain_url + keyed, allow_redirects=False)
    assert moved.status_code == 308 and moved.headers["Location"].startswith("https://")
    assert nobody.request("POST", keyed, data=bytes(2**23 + 1)).status_code == 413
    proxied.tocsin.stop()
    assert nobody.request("GET", keyed).status_code == 502

    eventually(lambda: '/v1/keys" 502' in (proxied.folder / "tocsin.log").read_text())
    logs = "".join(log.read_text() for log in proxied.folder.glob("*.log"))
    assert '/m/-"' in logs and ADMIN_KEY not in logs and token not in logs
