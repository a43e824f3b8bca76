import pytest

from support.estate import Estate
from support.standalone import Standalone


@pytest.fixture(scope="module")
def estate(tmp_path_factory, receiver, mail_server):
    settings = {"retry_schedule": "1ms", **mail_server.settings}
    with Standalone(tmp_path_factory.mktemp("estate"), **settings) as server:
        yield Estate(server, receiver, mail_server)
