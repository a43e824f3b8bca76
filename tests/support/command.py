"""The `tocsin` command, as a script would run it."""

import json
import subprocess

from support import PATIENCE, TARGET
from support.standalone import clean_environment

BINARY = TARGET / "debug/tocsin"


class Command:
    def __init__(self, client=None, **environment):
        connection = {"TOCSIN_URL": client.url, "TOCSIN_KEY": client.key} if client else {}
        self.environment = clean_environment() | connection | environment

    def run(self, *arguments, code=0, input=""):
        ran = subprocess.run(
            [BINARY, *map(str, arguments)],
            env=self.environment,
            input=input,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE,
        )
        assert ran.returncode == code, ran.stdout + ran.stderr
        return ran

    def __call__(self, *arguments, **options):
        return self.run(*arguments, **options).stdout.strip()

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [BINARY, *arguments], env=self.environment, stdout=subprocess.PIPE, text=True, **options
        )
