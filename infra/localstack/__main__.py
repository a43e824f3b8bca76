"""Runs Tocsin's functions under `cargo lambda watch`, against a table and queues on LocalStack."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from deployment import ROOT, Obstacle, account, archives

from localstack import resources, routes, triggers

HOST = "127.0.0.1"
# Each gives way to the same variable in the environment. The key is that of the sample events.
SETTINGS = {
    "TOCSIN_ADMIN_KEY": "sample-admin-key",
    "TOCSIN_ALLOW_NETS": "127.0.0.0/8",
    "TOCSIN_MAIL_FROM": "alerts@tocsin.example",
    "TOCSIN_SMTP_URL": f"smtp://{HOST}:1025",
    "TOCSIN_SMS_PROVIDER": "sns",
}


def arguments() -> argparse.Namespace:
    epilog = "TOCSIN_* variables reach the functions. See docs/localstack.md."
    parser = argparse.ArgumentParser(prog="infra/localstack/run", description=__doc__, epilog=epilog)
    add = parser.add_argument
    add("--endpoint", default=f"http://{HOST}:4566", metavar="URL", help="the emulator (default: %(default)s)")
    add("--dynamodb-endpoint", metavar="URL", help="another emulator, for the table alone")
    add("--name", default="tocsin", help="the table's name, and the start of the queues' (default: %(default)s)")
    add("--port", type=int, default=9000, help="where the functions answer (default: %(default)s)")
    add("--tick", type=int, default=60, metavar="SECONDS", help="the time between ticks (default: %(default)s)")
    add("--no-reload", action="store_true", help="do not rebuild a function when a file changes")
    options = parser.parse_args()
    if options.tick < 1 or not 0 < options.port < 65536:
        parser.error("--tick is at least 1, and --port is from 1 to 65535")
    return options


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def prepare(options: argparse.Namespace) -> dict[str, str]:
    """Returns the queues' URLs."""
    if obstacles := list(archives.missing_tools()):
        sys.exit("\n".join(map(str, obstacles)))
    if is_listening(options.port):
        raise Obstacle(f"Port {options.port} is taken.", "pass another with --port")
    account.use_emulator(options.endpoint)
    if options.dynamodb_endpoint:
        os.environ["AWS_ENDPOINT_URL_DYNAMODB"] = options.dynamodb_endpoint
    try:
        resources.create_table(options.name)
        return resources.create_queues(options.name)
    except (BotoCoreError, ClientError, ValueError) as error:
        fix = "docker compose --file infra/localstack/compose.yaml up --detach --wait, or pass --endpoint"
        raise Obstacle(f"The table and queues cannot be created: {error}", fix) from error


def build() -> str:
    """Builds before the first request, which would otherwise wait for minutes. Returns the target folder."""
    binaries = [word for name in archives.names() for word in ("--bin", name)]
    if subprocess.run(["cargo", "build", "--workspace", *binaries], cwd=ROOT).returncode:
        raise Obstacle("The build failed.", "put right the error above, and run this again")
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version", "1"], cwd=ROOT)
    return json.loads(metadata)["target_directory"]


def run(options: argparse.Namespace, folder: Path) -> int:
    queues, url = prepare(options), f"http://{HOST}:{options.port}"
    environment = SETTINGS | {"TOCSIN_PUBLIC_URL": url} | dict(os.environ)
    environment |= {
        "TOCSIN_TABLE": options.name,
        "TOCSIN_QUEUE_URL": queues["FreshQueue"],
        "TOCSIN_BULK_QUEUE_URL": queues["BulkQueue"],
        "TOCSIN_DEAD_LETTER_QUEUE_URL": queues["DeadLetterQueue"],
        "TOCSIN_TICK": f"{options.tick}s",
        "CARGO_TARGET_DIR": build(),
        "CARGO": str(Path(__file__).with_name("cargo")),
    }
    (router := folder / "router.toml").write_text(routes.configuration())
    # Its default CORS would let any web page use the sample key.
    command = ["cargo-lambda", "lambda", "watch", "--global", str(router), "--disable-cors", "--wait"]
    command += ["--invoke-address", HOST, "--invoke-port", str(options.port)]
    watch = subprocess.Popen(command + ["--ignore-changes"] * options.no_reload, cwd=ROOT, env=environment)
    try:
        while not is_listening(options.port):
            if watch.poll() is not None:
                raise Obstacle("cargo lambda watch did not start.", "put right the error above")
            time.sleep(0.1)
        sqs = boto3.client("sqs")
        for lane in ("FreshQueue", "BulkQueue"):
            threading.Thread(target=triggers.feed, args=(url, sqs, queues[lane]), daemon=True).start()
        threading.Thread(target=triggers.tick, args=(url, options.tick), daemon=True).start()
        key = "that of TOCSIN_ADMIN_KEY" if "TOCSIN_ADMIN_KEY" in os.environ else SETTINGS["TOCSIN_ADMIN_KEY"]
        print(f"URL:        {url}\nAdmin key:  {key}\nSet up:     {url}/console/setup")
        return watch.wait()
    finally:
        watch.terminate()
        watch.wait()


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory() as temporary:
            sys.exit(run(arguments(), Path(temporary)))
    except Obstacle as obstacle:
        sys.exit(str(obstacle))
    except KeyboardInterrupt:
        pass
