"""The docs agree with the code, and their commands work."""

import json
import math
import os
import re
import subprocess

import pytest

from support import ADMIN_KEY, ROOT, TARGET
from support.command import Command
from support.functions import template_functions
from support.standalone import Standalone

PAGES = [*ROOT.glob("README*.md"), *sorted(ROOT.glob("docs/*.md"))]


def read(path):
    return (ROOT / path).read_text()


def rows(page):
    lines = [line for line in read(page).splitlines() if line.startswith("| ")]
    return [[cell.strip().strip("`") for cell in line.strip("|").split("|")] for line in lines]


def snake_case(name):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_paths_and_links_on_a_page_exist(page):
    text = page.read_text()
    paths = [ROOT / path for path in re.findall(r"`((?:shared|functions|events|infra|tests|examples)/[\w./-]+)`", text)]
    links = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    assert [path for path in paths + links if not path.exists()] == []


def test_the_readme_lists_every_function():
    listed = {row[2]: row[4] for row in rows("README.md") if row[-1].startswith("events/")}
    assert listed == {name: f"events/{name}.json" for name in template_functions()}


def test_every_setting_is_listed_with_its_default():
    usage = subprocess.check_output([TARGET / "debug/tocsin", "serve", "--help"], env={}, text=True)
    settings = dict(re.findall(r"\[env: (\w+)=?\](?:\s+\[default: (\S+)\])?", usage))
    assert {row[0]: row[1] for row in rows("docs/settings.md")[1:]} == settings


def test_every_limit_is_listed_with_its_value():
    source = read("shared/core/src/limits.rs") + read("shared/xml/src/parse.rs")
    constants = re.findall(r"pub const (\w+): \w+ = (?:Duration::from_hours\()?([\d_ *]+)", source)
    limits = {name: f"{math.prod(int(factor) for factor in value.split('*')):,}" for name, value in constants}
    assert {row[2]: row[1] for row in rows("docs/limits.md") if row[2].isupper()} == limits


def test_every_error_and_reason_is_listed():
    statuses = re.findall(r"Self::(\w+) => (?:\{\s*)?\((\d+),", read("shared/core/src/error.rs"))
    arms = re.findall(r'((?:\|?\s*Code::\w+\s*)+)=> (?:\{\s*)?"(\w+)"', read("shared/ogc/src/exception.rs"))
    exceptions = {code: name for codes, name in arms for code in re.findall(r"Code::(\w+)", codes)}
    listed = rows("docs/errors.md")
    assert [row[:3] for row in listed if row[1].isdigit()] == [
        [snake_case(code), status, exceptions[code]] for code, status in statuses
    ]
    reasons = re.findall(r"^\s+(\w+),", read("shared/core/src/delivery.rs").split("enum Reason")[1].split("}")[0], re.M)
    assert {row[0] for row in listed if len(row) == 3} - {"reason"} == set(map(snake_case, reasons))


GUIDES = "notify wns sensors sas relay operate replies topics board command-line move observe"


@pytest.mark.parametrize("page", [f"docs/{name}.md" for name in GUIDES.split()])
def test_the_commands_in_a_guide_work(serve, receiver, page):
    standalone = serve()
    names = {"URL": standalone.url, "AUTH": f"Authorization: Bearer {ADMIN_KEY}"}
    names["ID"] = standalone.admin.person("Somebody", inbox=None)
    (standalone.folder / "examples").symlink_to(ROOT / "examples")
    # The example's partners are on ports that are not ours, so their orders go to a receiver that is.
    text = read(page).replace(
        "@examples/city/partners/$code.json",
        f'"$(sed s,http://127.0.0.1:9.../orders,{receiver.hook().url}, examples/city/partners/$code.json)"',
    )
    script = "".join(f"{name}={json.dumps(value)}\n" for name, value in names.items())
    script += 'curl() { command curl --silent --show-error --fail-with-body "$@"; }\n'
    script += "".join(re.findall(r"```sh\n(.*?)```", text, re.S))
    environment = Command(standalone.admin, PATH=f"{TARGET / 'debug'}:{os.environ['PATH']}").environment
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=standalone.folder, env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0 and ran.stdout, ran.stdout + ran.stderr


def test_the_standalone_binary_is_built_without_the_aws_sdk():
    tree = subprocess.check_output(["cargo", "tree", "--locked", "--edges", "normal"], cwd=ROOT, text=True)
    assert tree.startswith("tocsin v") and "rusqlite" in tree
    assert not re.search(r"\b(aws|lambda)[-_]", tree)


def test_the_exit_codes_are_those_in_the_help():
    listed = [row for row in rows("docs/command-line.md") if row[0].isdigit()]
    assert listed == [[*pair] for pair in re.findall(r"^  (\d)  (.*)", Command()("--help"), re.M)] != []


def test_every_scope_and_metric_is_listed(serve):
    admin = serve().admin
    scopes = admin.get("/openapi.json")["components"]["schemas"]["NewKey"]["properties"]["scopes"]["items"]["enum"]
    assert set(scopes) <= {row[0] for row in rows("docs/notify.md")}
    admin.delivery(admin.send(admin.register(inbox=None)), "delivered")
    metrics = re.findall(r"# TYPE (\w+) (\w+)", admin.request("GET", "/metrics").text)
    listed = [row for row in rows("docs/observe.md") if row[0].startswith("tocsin_")]
    assert {row[0] for row in listed} == {name + "_total" * (kind == "counter") for name, kind in metrics}
    embedded = set(re.findall(r'"([A-Z]\w+)"', read("shared/aws/src/meter.rs")))
    assert {name for row in listed for name in re.findall(r"\w+", row[1])} <= embedded


@pytest.mark.parametrize("page", ["README.md", "README.zh-CN.md"])
def test_the_commands_in_a_readme_work(tmp_path, page):
    """The demo, `infra/deploy` and `infra/localstack/run` have tests of their own."""
    blocks = re.findall(r"```sh\n(.*?)```", read(page), re.S)
    assert blocks == re.findall(r"```sh\n(.*?)```", read("README.md"), re.S)
    (script,) = [block for block in blocks if "tocsin send" in block]
    with Standalone(tmp_path, admin_key=None) as server:
        environment = Command(PATH=f"{TARGET / 'debug'}:{os.environ['PATH']}", TOCSIN_URL=server.url).environment
        environment["TOCSIN_KEY"] = (tmp_path / "tocsin-data/admin-key").read_text()
        script = script.replace("export TOCSIN_KEY=", ": ")
        assert "The river is at 5.2 m" in subprocess.check_output(["bash", "-ec", script], env=environment, text=True)
    for line in "".join(blocks).splitlines():
        program, *arguments = line.split("#")[0].split()
        if program == "tocsin":
            Command()(arguments[0], "--help")
        elif "/" in program:
            assert os.access(ROOT / program, os.X_OK)
