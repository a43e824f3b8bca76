"""What each stored format's own product wrote still opens, whole. The samples are never written again."""

import gzip
import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from support import installation
from support.clock import FakeClock
from support.command import Command

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/facts.json.gz"))


@pytest.mark.parametrize("source", ["tocsin.db.gz", "export.gz"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_stored_installation_opens_whole_and_goes_on(serve, tmp_path, receiver, sample, source):
    facts, clock = json.loads(gzip.decompress((sample / "facts.json.gz").read_bytes())), FakeClock(tmp_path)
    written, data = datetime.fromisoformat(facts["written"]), tmp_path / "tocsin-data"
    clock.set_to(written + timedelta(minutes=1))
    if source == "export.gz":
        Command(**clock.environment)("import", "--data", data, sample / source)
    else:
        data.mkdir()
        (data / "tocsin.db").write_bytes(gzip.decompress((sample / source).read_bytes()))
    server = serve(environment=clock.environment, public_url="https://tocsin.invalid", **installation.SETTINGS)
    installation.assert_holds(server, facts)
    hooks = installation.mend(server, receiver)
    clock.set_to(written + timedelta(minutes=61))
    installation.assert_retries_finish(server, facts, *hooks)
    assert "ERROR" not in server.log()


def test_there_is_a_sample_of_the_first_format():
    assert SAMPLES[0].name == "1"
