"""Has the built product write a sample of its stored format: `python -m formats.write VERSION`, from `tests`."""

import gzip
import json
import signal
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from support import installation
from support.command import Command
from support.receiver import Receiver
from support.standalone import Standalone


def main(version: str) -> None:
    (sample := Path(__file__).parent / version).mkdir()
    with tempfile.TemporaryDirectory() as folder, Receiver() as receiver:
        server = Standalone(Path(folder), public_url="https://tocsin.invalid", **installation.SETTINGS)
        try:
            facts = installation.fill(server, receiver) | {"written": datetime.now(UTC).isoformat()}
        finally:
            server.stop(signal.SIGTERM)
        data = Path(folder) / "tocsin-data"
        assert not (data / "tocsin.db-wal").exists()
        (sample / "tocsin.db.gz").write_bytes(gzip.compress((data / "tocsin.db").read_bytes()))
        Command()("export", "--data", data, sample / "export.gz")
    (sample / "facts.json.gz").write_bytes(gzip.compress(json.dumps(facts).encode()))


if __name__ == "__main__":
    main(sys.argv[1])
