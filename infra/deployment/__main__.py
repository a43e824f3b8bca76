"""Builds Tocsin, and deploys it on AWS or upgrades it in place."""

import argparse
import re
import signal
import subprocess
import sys
from pathlib import Path

import requests
from botocore.exceptions import BotoCoreError, ClientError
from requests.adapters import HTTPAdapter, Retry

from deployment import ROOT, Obstacle, account, admin_key, archives, parameters, stack


def arguments() -> argparse.Namespace:
    epilog = "It exits with 2 if a prerequisite is missing, and 1 if a later step fails. See docs/deploy.md."
    parser = argparse.ArgumentParser(prog="infra/deploy", description=__doc__, epilog=epilog)
    add = parser.add_argument
    add("values", nargs="*", metavar="NAME=VALUE", help="a parameter of the template; NAME alone asks without echo")
    add("--parameters", metavar="FILE", help="read NAME=VALUE lines from a file, or from stdin with -")
    add("--stack", default="tocsin", metavar="NAME", help="the stack's name (default: tocsin)")
    add("--region", help="default: AWS_REGION, or the profile's")
    add("--endpoint", metavar="URL", help="deploy to the emulator at this address, with dummy credentials")
    add("--code", type=Path, metavar="DIR", help="deploy the DIR/*/bootstrap.zip that are already built")
    add("--new-admin-key", action="store_true", help="replace the admin key")
    add("--check", action="store_true", help="check the prerequisites, and change nothing")
    add("--build-only", action="store_true", help="build the archives, print their folder, and ask AWS nothing")
    options = parser.parse_intermixed_args()
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,127}", options.stack):
        parser.error("a stack's name has letters, digits and hyphens, and starts with a letter")
    if options.endpoint and not re.match(r"https?://.", options.endpoint):
        parser.error("--endpoint takes a URL, such as http://127.0.0.1:4566")
    return options


def note(text: object) -> None:
    print(text, file=sys.stderr)


def check(options: argparse.Namespace) -> tuple[dict[str, str], str, bool]:
    """Returns the given parameters, the architecture and whether the stack is new, or exits naming all that lacks."""
    obstacles, given, existing, region = [], {}, None, None
    try:
        given = parameters.read(options.parameters, options.values)
    except Obstacle as obstacle:
        obstacles.append(obstacle)
    obstacles += parameters.faults(given)
    if options.new_admin_key and "AdminKeyHash" in given:
        obstacles.append(Obstacle("--new-admin-key and AdminKeyHash both set the key.", "leave one out"))
    try:
        number, region = account.sign_in(options.region)
        existing = stack.find(options.stack)
    except Obstacle as obstacle:
        obstacles.append(obstacle)
    values = parameters.defaults() | (existing.parameters if existing else {}) | given
    if region:
        obstacles += parameters.broken_rules(values, region)
    architecture = values["Architecture"]
    if options.code:
        # An emulator runs the code on its own machine, whatever the stack says.
        obstacles += archives.faults(options.code, None if options.endpoint else architecture)
    else:
        obstacles += archives.missing_tools(architecture)
    if obstacles:
        note("\n".join(map(str, obstacles)))
        sys.exit(2)
    place = options.endpoint or f"account {number}"
    note(f"Ready to {'upgrade' if existing else 'create'} the stack {options.stack} in {region}, at {place}.")
    return given, architecture, existing is None


def describe_key(deployed: stack.Stack, key: str | None, digest: str | None) -> str:
    path = admin_key.file_of(deployed.name, digest or deployed.admin_key_hash())
    if key and sys.stdout.isatty():
        return f"{key}\nKey file:   {path} (delete it once the key is somewhere safe)"
    if path.exists():
        return f"in {path}"
    return "the one whose hash you gave" if digest else "unchanged; --new-admin-key replaces a lost one"


def check_health(url: str, deployed: stack.Stack) -> None:
    fix = f"read the log group {deployed.outputs['LogGroup']}, which names a parameter that a function refuses"
    # A new API's name and routes may take a moment to appear.
    retry = Retry(5, read=0, backoff_factor=1, status_forcelist=[404], respect_retry_after_header=False)
    (session := requests.Session()).mount(url, HTTPAdapter(max_retries=retry))
    try:
        answer = session.get(f"{url}/health", timeout=35)
    except requests.RequestException as error:
        raise Obstacle(f"The stack is deployed, but {url} cannot be reached.", "check the network") from error
    if answer.status_code == 503:
        # So it is while the workers are paused, and for a minute after.
        note(f"Tocsin answers, but is not healthy: {answer.text}")
    elif not answer.ok:
        problem = f"The stack is deployed, but /health answers {answer.status_code}."
        raise Obstacle(problem, "in China, complete the ICP filing" if answer.status_code in (401, 403) else fix)


def build(architecture: str) -> None:
    if subprocess.run(archives.build_command(architecture), cwd=ROOT, stdout=2).returncode:
        raise Obstacle("The build failed.", "put right the error above, and run this again")


def deploy(options: argparse.Namespace) -> None:
    if options.build_only:
        architecture = (parameters.defaults() | parameters.read(options.parameters, options.values))["Architecture"]
        for obstacle in archives.missing_tools(architecture):
            raise obstacle
        build(architecture)
        return print(archives.FOLDER)
    if options.endpoint:
        account.use_emulator(options.endpoint, options.region)
    given, architecture, is_new = check(options)
    if options.check:
        return
    if not options.code:
        build(architecture)
    key = None
    if options.new_admin_key or (is_new and "AdminKeyHash" not in given):
        key, given["AdminKeyHash"] = admin_key.make(options.stack)
        note(f"The new admin key is saved in {admin_key.file_of(options.stack, given['AdminKeyHash'])}")
    deployed = stack.deploy(options.stack, options.code or archives.FOLDER, given)

    url, direct = deployed.outputs["Url"].rstrip("/"), deployed.outputs["GatewayUrl"]
    print(f"URL:        {url}")
    if options.endpoint:
        # An emulator's own address for the API is under .localhost, which not every resolver knows.
        direct = f"{options.endpoint.rstrip('/')}/_aws/execute-api/{deployed.id_of('Gateway')}/$default"
    if direct != url:
        print(f"Direct URL: {direct}")
    print(f"Admin key:  {describe_key(deployed, key, given.get('AdminKeyHash'))}")
    print(f"Set up:     {url}/console/setup")
    check_health(direct, deployed)


if __name__ == "__main__":
    # To unwind, and so remove the file of parameters, when the terminal closes or a pipeline is cancelled.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        deploy(arguments())
    except (Obstacle, BotoCoreError, ClientError) as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        note("Interrupted. CloudFormation finishes any change that it has begun.")
        sys.exit(130)
