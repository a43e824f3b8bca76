"""Reads `tests/routes/access.txt`, which explains its own form."""

import re
from dataclasses import dataclass
from string import Template

from support import ROOT
from support.functions import sample_event

LINES = [line for line in (ROOT / "tests/routes/access.txt").read_text().splitlines() if line[:1].isalpha()]
GROUPS = dict(line.split(" = ") for line in LINES if "|" not in line)


@dataclass
class Row:
    method: str
    route: str
    who: str
    parameters: str = ""
    body: str = ""
    finds: str = ""

    @classmethod
    def of(cls, line):
        request, *rest = (cell.strip() for cell in line.split("|"))
        return cls(*request.split(), *rest)

    def __str__(self):
        return f"{self.method} {self.route} {self.parameters}".strip()

    def path(self, things):
        values, mark, query = Template(self.parameters).substitute(things).partition("?")
        return re.sub(r"\{.*?\}", "{}", self.route).format(*values.split()) + mark + query

    def content(self, things):
        body = Template(self.body).substitute(things).replace("\\n", "\n")
        if not body.startswith("@"):
            return body
        _, service, operation = self.route.split("/")
        return sample_event(service.title() + operation, **dict(pair.split("=") for pair in body.split()[1:]))["body"]


ROWS = [Row.of(line) for line in LINES if "|" in line]


def named(words, everybody):
    special = {"ALL": set(everybody), "NONE": set()}
    names = set()
    for word in words.split():
        if word.startswith("-"):
            names.remove(word[1:])
        else:
            names |= named(GROUPS[word], everybody) if word in GROUPS else special.get(word, {word})
    assert names <= set(everybody)
    return names
