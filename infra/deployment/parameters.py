"""Takes the stack's parameters from the user, and holds them to the template before anything is built."""

import difflib
import getpass
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deployment import Obstacle, template

# The SAM CLI drops quotes around a value, and a backslash before a quote or a space.
ALTERED_BY_SAM = re.compile(r"""^(["']).*\1$|^["']$|\\["' ]""")


def read(file: str | None, arguments: list[str]) -> dict[str, str]:
    given = dict(lines_of(file)) if file else {}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if not equals:
            if name not in template.load()["Parameters"] or not sys.stdin.isatty():
                raise Obstacle("A parameter has no value.", "write NAME=VALUE, or NAME alone on a terminal")
            value = getpass.getpass(f"{name}: ")
        given[name] = value
    return given


def lines_of(file: str) -> Iterator[tuple[str, str]]:
    try:
        text = sys.stdin.read() if file == "-" else Path(file).read_text()
    except OSError as error:
        raise Obstacle(f"{file} cannot be read: {error.strerror}.", "give --parameters a file, or -") from error
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise Obstacle(f"Line {number} of the parameters has no value.", "write NAME=VALUE")
            yield name.strip(), value


def defaults() -> dict[str, str]:
    return {name: str(rules.get("Default", "")) for name, rules in template.load()["Parameters"].items()}


def faults(given: dict[str, str]) -> Iterator[Obstacle]:
    """No message repeats a value, since it may be a secret."""
    known = template.load()["Parameters"]
    for name, value in given.items():
        if (rules := known.get(name)) is None:
            near = difflib.get_close_matches(name, known, 1)
            yield Obstacle(f"There is no parameter {name}.", f"write {near[0]}" if near else "see docs/deploy.md")
        elif (choices := rules.get("AllowedValues")) and value not in map(str, choices):
            yield Obstacle(f"{name} has no such value.", f"choose from {', '.join(str(c) or 'empty' for c in choices)}")
        elif not re.fullmatch(rules.get("AllowedPattern", "(?s).*"), value):
            yield Obstacle(f"{name} has the wrong form.", f"match {rules['AllowedPattern']}. {rules['Description']}")
        elif "MinValue" in rules and not (value.isdecimal() and int(value) >= rules["MinValue"]):
            yield Obstacle(f"{name} is out of range.", f"give a whole number, at least {rules['MinValue']}")
        elif ALTERED_BY_SAM.search(value):
            yield Obstacle(f"The SAM CLI would alter {name}.", "leave out enclosing quotes and backslash escapes")


def broken_rules(values: dict[str, str], region: str) -> Iterator[Obstacle]:
    """CloudFormation applies the template's rules too, but only after the build."""

    def evaluate(expression: Any) -> object:  # noqa: ANN401
        match expression:
            case {"Ref": name}:
                return region if name == "AWS::Region" else values[name]
            case {"Fn::Equals": [left, right]}:
                return evaluate(left) == evaluate(right)
            case {"Fn::Not": [inner]}:
                return not evaluate(inner)
            case {"Fn::And": parts}:
                return all(map(evaluate, parts))
            case {"Fn::Or": parts}:
                return any(map(evaluate, parts))
        return expression

    for rule in template.load()["Rules"].values():
        for assertion in rule["Assertions"] if evaluate(rule.get("RuleCondition", True)) else []:
            if not evaluate(assertion["Assert"]):
                problem, _, fix = assertion["AssertDescription"].partition(". ")
                yield Obstacle(f"{problem}.", fix)
