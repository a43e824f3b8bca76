"""Every route, tried by every kind of caller, against `access.txt`."""

import re
from string import Template

import pytest
from lxml import etree

from support import ROOT
from support.access_table import ROWS, named
from support.estate import PRIVATE, Things

MEMBERS = {"reader": ("board", "reader"), "publisher": ("board", "publisher"), "outsider": ("other_board", "publisher")}


def ask(estate, row, caller, things, method=None, is_dispatched=False):
    method, path, body = method or row.method, row.path(things), row.content(things)
    headers = things.member(*MEMBERS[caller]) if caller in MEMBERS else estate.callers[caller]
    if method == "POST" and "Cookie" in headers and path.startswith(("/console/", "/boards/")):
        # With the token of the caller's own session, so that no refusal is for the want of that.
        own_page = f"/boards/{things[MEMBERS[caller][0]]}/" if caller in MEMBERS else "/console/account"
        body += f"&csrf={estate.token_in(own_page, headers)}"
    if is_dispatched:
        path = re.sub(r"/[A-Z]\w+", "", path, count=1)
    return estate.request(headers, method, path, data=None if method == "GET" else body)


def is_served(row, answer):
    if row.route == "/v1/import":
        return answer.status_code == 409 and "takes no import" in answer.text
    return answer.ok and "sign-in" not in answer.headers.get("Location", "")


def is_refused(row, caller, answer):
    """Somebody else's id gets the answer that an unknown one does."""
    status = answer.status_code
    if row.route.startswith("/console/") and not caller.endswith("-user"):
        return status == 303 and answer.headers["Location"].startswith("sign-in")
    has_no_key = caller in ("nobody", "revoked", *MEMBERS) or caller.endswith("-user")
    if has_no_key and re.match("/(v1|metrics|relay|wns|sas)", row.route) and row.route != "/wns/GetMessage":
        return status == 401
    if row.route == "/sas/CancelAdvertisement" and status == 200:
        return "invalid_PublicationID" in answer.text
    is_unknown = status == 400 and re.search("UnknownUserID|there is no|no such", answer.text)
    # A board's members see its title on any page.
    is_discreet = PRIVATE not in answer.text or caller in ("reader", "publisher")
    return (status in (401, 403, 404, 409) or is_unknown) and is_discreet


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_a_route_serves_those_it_should_and_refuses_the_rest(estate, row):
    is_of_a_board = "board" in row.route
    everybody = [*estate.callers, *(MEMBERS if is_of_a_board else ())]
    allowed, wrong = named(row.who, everybody), []
    thing, _, finders = row.finds.partition(" > ")
    for is_dispatched in {False, bool(re.match(r"/(wns|sas)/[A-Z]", row.route))}:
        things = Things(estate)
        sought = Template(thing).substitute(things)
        for caller in sorted(set(everybody) - allowed):
            for method in {row.method, "POST" if row.route.startswith("/console/") else row.method}:
                answer = ask(estate, row, caller, things, method, is_dispatched)
                if not is_refused(row, caller, answer):
                    wrong.append(f"{method} by {caller} is not refused: {answer.status_code} {answer.text[:200]}")
        # The first is served with the very things that the rest were refused, so those were real and are still there.
        for caller in sorted(allowed):
            answer = ask(estate, row, caller, things, is_dispatched=is_dispatched)
            if not is_served(row, answer):
                wrong.append(f"{caller} is not served: {answer.status_code} {answer.text[:200]}")
            elif sought and (sought in answer.text) != (caller in named(finders, everybody)):
                wrong.append(f"{caller} {'finds' if sought in answer.text else 'misses'} {thing}")
            if row.method != "GET" and row.who != "ALL":
                things = Things(estate)
    assert not wrong, "\n".join(wrong)


def declared_routes():
    """Those of axum's routers, but for the demo's, which `tocsin serve` does not have."""
    sources = [path for path in ROOT.glob("functions/*/src/**/*.rs") if "demo" not in path.parts[-2:]]
    # What `declare.rs` routes, it also puts in the OpenAPI document.
    text = "".join(path.read_text() for path in sources if path != ROOT / "functions/api/src/declare.rs")
    found = re.findall(r'\.route\(\s*"(.*?)",(.*)', text)
    assert len(found) == len(re.findall(r"\.(?:route|route_service|nest_service)\(", text))
    return found


def pages_in(source):
    arms = re.findall(r'^\s+\(?((?:"[\w.-]*"(?: \| )?)+).* =>', (ROOT / source).read_text(), re.M)
    return re.findall(r'"(.*?)"', "".join(arms))


def test_the_table_has_every_route_and_no_other(estate):
    document = estate.admin.get("/openapi.json")
    routes = {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}
    for service in ("wns", "sas"):
        capabilities = estate.admin.request("GET", f"/{service}/GetCapabilities").content
        for operation in etree.fromstring(capabilities).iterfind(".//{*}OperationsMetadata/{*}Operation"):
            routes.add((None, f"/{service}/{operation.get('name')}"))
    routes |= {(None, f"/console/{page}") for page in pages_in("functions/web/src/console/mod.rs")}
    routes |= {(None, f"/boards/{{board}}/{page}") for page in pages_in("functions/web/src/board/mod.rs")}
    for path, handlers in declared_routes():
        # Those that only dispatch are covered by their pages and operations.
        if not re.fullmatch(r"/(wns|sas)/?|.*\{(page|operation)\}", path):
            methods = re.findall(r"\b(get|post|put|patch|delete)\(", handlers)
            routes |= {(method.upper(), path) for method in methods} or {(None, path)}

    listed = {(method, row.route) for row in ROWS for method in (row.method, None)}
    assert routes - listed == set()
    assert {row.route for row in ROWS} == {path for _, path in routes}
