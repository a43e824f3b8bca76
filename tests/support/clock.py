"""A wall clock of a test's own for a process, through libfaketime."""

from datetime import UTC, datetime
from pathlib import Path

from support import lacking


def library():
    return str(([*Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")] or lacking("libfaketime"))[0])


def hurried_environment(times):
    """For a process whose clocks and timers all run `times` as fast."""
    return {"LD_PRELOAD": library(), "FAKETIME": f"+0 x{times}", "FAKETIME_DONT_FAKE_MONOTONIC": "0"}


class FakeClock:
    """It stands `offset` seconds from the true one. Timers keep their pace, as they do when a clock is set."""

    def __init__(self, folder, offset=0):
        self.file = folder / "faketime"
        self.environment = {
            "LD_PRELOAD": library(),
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        self.set(offset)

    def set(self, offset):
        self.offset = round(offset)
        (new := self.file.with_suffix(".new")).write_text(f"{self.offset:+d}\n")
        new.replace(self.file)

    def set_to(self, moment):
        self.set((moment - datetime.now(UTC)).total_seconds())
