"""Turns the template's routes into a configuration of cargo-lambda's router."""

import re

from deployment import template


def configuration() -> str:
    integrations, binaries = template.resources("AWS::ApiGatewayV2::Integration"), template.binaries()
    lines = ["[watch.router]"]
    for route in template.resources("AWS::ApiGatewayV2::Route").values():
        (integration,) = re.findall(r"\$\{(\w+)\}", route["Target"]["Fn::Sub"])
        function, _ = integrations[integration]["IntegrationUri"]["Fn::GetAtt"]
        key = route["RouteKey"]
        paths = ["/", "/{*rest}"] if key == "$default" else [key.removeprefix("ANY ").replace("{proxy+}", "{*rest}")]
        lines += [f'"{path}" = "{binaries[function]}"' for path in paths]
    return "\n".join(lines) + "\n"
