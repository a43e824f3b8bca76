"""schemathesis against the OpenAPI document: no 5xx, no panic, and answers as the document has them."""

import json
import os
import re
from collections import Counter

import hypothesis
import schemathesis
from hypothesis import strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from support import ROOT
from support.access_table import ROWS
from support.estate import Things

EXAMPLES = int(os.environ.get("TOCSIN_TEST_EXAMPLES", 6))
SEED = int(os.environ.get("TOCSIN_TEST_SEED", 1))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
# The document calls these strings, and random ones are almost never a length of time, a date or a rate.
EDGES = "0s 1ms 1h 99999999999d 500000000y 0001-01-01 1970-01-01 2099-01-01 9999-12-31T23:59:59Z -1 0/1s 1/0s * UTC m"
EDGES = [*EDGES.split(), str(2**64 - 1), "水" * 300]
URL_FIELDS = ("url", "callback_url", "interface_urls", "address")
# A URL's parser passes over tabs and line ends, and UTF-16 has zeros between the letters.
SCHEME = re.compile(r"[\0-\x20]*".join(["h", "t", "t", "p", "s?", ":"]), re.I)


def confined(value, own, is_url=False):
    """With `own` in place of whatever Tocsin could take for a URL, so that it dials nothing else."""
    match value:
        case dict():
            return {name: confined(part, own, is_url or name in URL_FIELDS) for name, part in value.items()}
        case list() | tuple():
            return [confined(part, own, is_url) for part in value]
        case str():
            return f"{own}?to={{{{to}}}}&text={{{{text}}}}" if is_url else SCHEME.sub(f"{own}/", value)
        case bytes():
            return confined(value.decode("latin-1"), own).encode("latin-1")
    if hasattr(value, "data"):
        return confined(value.data, own)
    return value


def test_no_url_but_our_own_is_left_in_a_request():
    generated = {"a": [{"url": "{{username}}:b"}, "c,HT\tTPS:d"], "interface_urls": {"e": "f"}, "g": b"http://h"}
    own = "OWN?to={{to}}&text={{text}}"
    expected = {"a": [{"url": own}, "c,OWN/d"], "interface_urls": {"e": own}, "g": b"OWN///h"}
    assert confined(generated, "OWN") == expected


def with_strings(value, text):
    match value:
        case dict():
            return {name: with_strings(part, text) for name, part in value.items()}
        case list():
            return [with_strings(part, text) for part in value]
    return text if isinstance(value, str) else value


def draw_one_field(data, fields):
    """A refusal stops at the first bad field, so each is also tried alone."""
    # A wait that is understood only makes the run long.
    if not isinstance(fields, dict) or not (names := sorted(fields.keys() - {"wait"})):
        return {}
    name = data.draw(strategies.sampled_from(names))
    return {name: data.draw(strategies.sampled_from([fields[name], *(with_strings(fields[name], e) for e in EDGES)]))}


def row_of(method, path):
    return next(row for row in ROWS if (row.method, row.route) == (method.upper(), path))


def sound_request(estate, operation):
    """The path's parameters and the body that the table of access has for it, which name things that exist."""
    row, things = row_of(operation.method, operation.path), Things(estate)
    segments = zip(row.route.split("/"), row.path(things).split("?")[0].split("/"), strict=True)
    return {name[1:-1]: value for name, value in segments if name.startswith("{")}, row.content(things) or "{}"


def try_operation(estate, operation, parameters, body, statuses):
    modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.one_of(modes), strategies.data())
    def try_case(case, data):
        def send():
            case.body = confined(case.body, estate.up.url)
            answer = case.call(session=estate.visitor.session, headers=estate.callers["admin"], allow_redirects=False)
            statuses[answer.status_code] += 1
            case.validate_response(answer, checks=CHECKS)

        send()
        case.path_parameters = parameters
        send()
        if isinstance(case.body, dict) and body.startswith("{"):
            case.body = json.loads(body) | draw_one_field(data, case.body)
        case.query = draw_one_field(data, dict(case.query or {}))
        send()

    try_case()


def test_the_document_has_every_field_that_a_request_may_have(estate):
    """The refusal of an unknown field lists those that are known."""
    document, things, compared = estate.admin.get("/openapi.json"), Things(estate), 0
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            schema = document["components"]["schemas"].get(body.get("schema", {}).get("$ref", "").split("/")[-1], {})
            if schema.get("additionalProperties") is False:
                real_path = row_of(method, path).path(things)
                refusal = estate.admin.call(method, real_path, {"?": 1}, 400)["detail"]
                assert set(re.findall(r"`(\w+)`", refusal)) <= schema["properties"].keys(), (method, path)
                compared += "expected" in refusal
    assert compared > 20


def test_no_two_schemas_have_one_name():
    """One would silently stand for both in the document."""
    sources = "".join(path.read_text() for path in ROOT.glob("[fs]*/*/src/**/*.rs"))
    derived = re.findall(r"derive\([^)]*ToSchema[^)]*\)\](.*?)(?:struct|enum) (\w+)", sources, re.S)
    names = Counter((re.findall(r"\bas = (\w+)", attributes) or [name])[0] for attributes, name in derived)
    assert len(names) > 50 and [name for name, count in names.items() if count > 1] == []


def test_generated_requests_get_answers_that_are_true_to_the_document(estate, subtests):
    schema, statuses = schemathesis.openapi.from_url(f"{estate.admin.url}/openapi.json"), Counter()
    # Requests without a key get no further than in the table of access.
    schema.config.generation.update(with_security_parameters=False)
    operations = [result.ok() for result in schema.get_all_operations()]
    # All the things are made first, since a generated setting may well stop deliveries.
    for operation, (parameters, body) in [(one, sound_request(estate, one)) for one in operations]:
        with subtests.test(operation.label):
            try_operation(estate, operation, parameters, body, statuses)
    print(f"{len(operations)} operations, {statuses.total()} requests:", dict(sorted(statuses.items())))
    assert sum(count for status, count in statuses.items() if status < 300) > statuses.total() / 5
