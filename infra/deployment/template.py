"""Reads infra/template.yaml."""

import functools
from typing import Any

from cfnlint.decode import cfn_yaml

from deployment import ROOT

PATH = ROOT / "infra/template.yaml"


@functools.cache
def load() -> dict[str, Any]:
    return cfn_yaml.load(str(PATH))


def resources(kind: str) -> dict[str, dict[str, Any]]:
    """The properties of each resource of one type."""
    return {name: part["Properties"] for name, part in load()["Resources"].items() if part["Type"] == kind}


def binaries() -> dict[str, str]:
    """For each function, the binary that it runs."""
    return {name: part["CodeUri"].split("/")[-2] for name, part in resources("AWS::Serverless::Function").items()}
