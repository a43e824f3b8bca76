"""A WNS client that validates every answer against the OGC's schemas."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from lxml import etree

from support import lacking

ORIGINAL = "http://www.opengis.net/wns"
REVISED = "http://www.opengis.net/wns/0.0"
OWS = "http://www.opengis.net/ows"


def ogc_folder():
    if not (named := os.environ.get("TOCSIN_TEST_OGC_DIR")):
        # Even in CI: the schemas are not part of the project, so a clone has none.
        pytest.skip("this test needs the OGC schemas, in TOCSIN_TEST_OGC_DIR")
    folder = Path(named).resolve()
    return folder if (folder / "schemas").is_dir() else lacking(f"the OGC schemas, which are not in {folder}")


def validate(document):
    schemas = ogc_folder() / "schemas"
    is_original = etree.QName(etree.fromstring(document)).namespace == ORIGINAL
    schema = schemas / ("wns-06-095" if is_original else "wns-0.0") / "wnsAll.xsd"
    command = [shutil.which("xmllint") or lacking("xmllint"), "--nonet", "--noout", "--schema", schema, "-"]
    environment = {"XML_CATALOG_FILES": str(schemas / "catalog.xml")}
    checked = subprocess.run(command, input=document, env=environment, capture_output=True)
    assert checked.returncode == 0, checked.stderr.decode()[-1000:] + document.decode()


class Answer:
    def __init__(self, response):
        validate(response.content)
        self.response, self.text, self.root = response, response.text, etree.fromstring(response.content)
        self.name = etree.QName(self.root).localname
        assert (self.name == "ExceptionReport") == (response.status_code >= 400), response.text
        assert self.name != "ExceptionReport" or "success" not in response.text

    def find(self, name):
        found = self.root.find(f".//{{*}}{name}")
        assert found is not None, self.text
        return found

    @property
    def refusal(self):
        exception = self.find("Exception")
        return exception.get("exceptionCode"), exception.get("locator")

    @property
    def words(self):
        return self.find("ExceptionText").text

    @property
    def succeeded(self):
        return self.find("status").text == "success"


class Wns:
    def __init__(self, client, namespace=REVISED):
        self.client, self.namespace = client, namespace

    def document(self, operation, content):
        return f'<{operation} xmlns="{self.namespace}" service="WNS" version="1.0.0">{content}</{operation}>'

    def post(self, body, path="/wns", content_type="text/xml"):
        body = body.encode() if isinstance(body, str) else body
        return Answer(self.client.request("POST", path, data=body, headers={"Content-Type": content_type}))

    def ask(self, operation, content):
        """Goes by the operation's own route, which on Lambda is its own function."""
        answer = self.post(self.document(operation, content), f"/wns/{operation}")
        assert etree.QName(answer.root).namespace in (self.namespace, OWS)
        return answer

    def get(self, query, path="/wns"):
        return Answer(self.client.request("GET", f"{path}?{query}"))

    def try_register(self, endpoints):
        protocols = f"<CommunicationProtocol>{endpoints}</CommunicationProtocol>"
        return self.ask("Register", f"<SingleUser><Name>Duty desk</Name>{protocols}</SingleUser>")

    def register(self, endpoints):
        return self.try_register(endpoints).find("UserID").text

    def group(self, *members):
        users = "".join(f"<UserID>{member}</UserID>" for member in members)
        return self.ask("Register", f"<MultiUser>{users}</MultiUser>").find("UserID").text

    def notify(self, user, message="<level xmlns='urn:gauge'>5.2</level>", short="Rising", more=""):
        content = f"<UserID>{user}</UserID>{more}<ShortMessage>{short}</ShortMessage><Message>{message}</Message>"
        return self.ask("DoNotification", content)
