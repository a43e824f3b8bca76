"""A disk that fills up under load, and then has room again."""

import resource
import subprocess
from pathlib import Path

import pytest

from support import TARGET, eventually
from support.clock import FakeClock
from support.traffic import SETTINGS, Traffic

BINARY = TARGET / "debug/tocsin"
LEASE_SECONDS = 90


def script(folder, text):
    (path := folder / "start").write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)
    return path


class FileSizeLimit:
    """Every write to a file fails, those to the log too."""

    def __init__(self, folder):
        # A full disk sends no signal.
        self.binary = script(folder, f"trap '' XFSZ; exec '{BINARY}' \"$@\"")

    def fill(self, process):
        self.before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, self.before[1]))

    def free(self, process):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, self.before)


class SmallFileSystem:
    """A true ENOSPC. The mount is in a namespace of the server's own, and ends with it."""

    def __init__(self, folder):
        self.data = folder / "tocsin-data"
        self.data.mkdir()
        unshare, mount = "unshare --map-root-user --mount", "mount -t tmpfs -o size=64m tmpfs tocsin-data"
        if subprocess.run(f"{unshare} {mount}", shell=True, cwd=folder, capture_output=True).returncode:
            pytest.skip("this test needs to be allowed to mount a tmpfs in a namespace")
        self.binary = script(folder, f"exec {unshare} sh -c '{mount} && exec \"$0\" serve' '{BINARY}'")

    def fill(self, process):
        self.ballast = Path(f"/proc/{process.pid}/root{self.data}/ballast")
        with pytest.raises(OSError, match="No space left"):
            self.ballast.write_bytes(bytes(64 << 20))

    def free(self, _):
        self.ballast.unlink()


@pytest.mark.parametrize("kind", [FileSizeLimit, SmallFileSystem])
def test_a_full_disk_refuses_and_recovers_with_no_restart(serve, receiver, tmp_path, kind):
    disk, clock = kind(tmp_path), FakeClock(tmp_path)
    server = serve(binary=disk.binary, environment=clock.environment, **SETTINGS)

    def health():
        return server.admin.request("GET", "/health").status_code

    with Traffic(server, receiver) as traffic:
        for _ in range(2):
            traffic.advance(20)
            traffic.refusals.clear()
            disk.fill(server.process)
            traffic.wait(lambda: len(set(traffic.refusals)) == 3 and len(traffic.refusals) > 50 and health() == 503)
            assert server.admin.get("/v1/topics/gates/entries")["items"]
            disk.free(server.process)
            eventually(lambda: health() == 200)
        traffic.advance(20)
    assert traffic.unanswered == []
    # A job that could not record its end waits out its lease.
    clock.set(LEASE_SECONDS)
    print(f"{kind.__name__}:", traffic.assert_nothing_lost())
