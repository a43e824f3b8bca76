"""A function's binary run by itself against a stub of Lambda's runtime API, with its AWS calls recorded."""

import functools
import json
import queue
import subprocess
import threading
import time
from dataclasses import dataclass

import requests
from cfnlint.decode import cfn_yaml

from support import PATIENCE, ROOT, TARGET
from support.emulator import aws_environment
from support.receiver import Handler, Receiver
from support.stack import aws, endpoint


@functools.cache
def template():
    return cfn_yaml.load(str(ROOT / "infra/template.yaml"))["Resources"]


def template_functions():
    """For each function, its binary's name and its own settings."""
    functions = {name: part["Properties"] for name, part in template().items() if part["Type"].endswith("::Function")}
    return {
        name: (function["CodeUri"].split("/")[-2], function.get("Environment", {}).get("Variables", {}))
        for name, function in functions.items()
    }


def sample_event(name, **ids):
    text = (ROOT / f"events/{name}.json").read_text()
    for placeholder, id in ids.items():
        text = text.replace(placeholder, id)
    return json.loads(text)


def environment_of(stack, name):
    """As deployed, but with a queue that nothing reads, so that the test decides what runs."""
    variables = aws("lambda").get_function_configuration(FunctionName=stack.resources[name])["Environment"]["Variables"]
    unread = aws("sqs").create_queue(QueueName=f"{stack.resources['Table']}-unread"[-80:])["QueueUrl"]
    return aws_environment(endpoint()) | variables | {"TOCSIN_QUEUE_URL": unread, "TOCSIN_BULK_QUEUE_URL": unread}


def lambda_environment(name, runtime_api):
    names = {"AWS_LAMBDA_FUNCTION_NAME": name, "AWS_LAMBDA_FUNCTION_VERSION": "1"}
    return names | {"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256", "AWS_LAMBDA_RUNTIME_API": runtime_api}


@dataclass
class Call:
    name: str
    request: dict
    answer: dict
    began: float
    ended: float


class RuntimeAndProxy(Handler):
    def do_GET(self):
        self.server.ready_at = self.server.ready_at or time.monotonic()
        self.server.ready.set()
        while not self.server.closing.is_set():
            try:
                event = self.server.events.get(timeout=0.1)
            except queue.Empty:
                continue
            deadline = int(time.time() + 60) * 1000
            headers = {"Lambda-Runtime-Aws-Request-Id": "1", "Lambda-Runtime-Deadline-Ms": deadline}
            return self.reply(200, headers | {"Lambda-Runtime-Invoked-Function-Arn": "arn"}, json.dumps(event).encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "/runtime/" in self.path:
            self.reply(202)
            return self.server.answers.put(json.loads(body))
        is_init, began = not self.server.ready.is_set(), time.monotonic()
        if is_init and self.server.stubs_init:
            return self.reply(200, body=b"{}")
        time.sleep(self.server.delay)
        answer = requests.post(endpoint() + self.path, data=body, headers=dict(self.headers))
        call = Call(
            self.headers["X-Amz-Target"].split(".")[1], json.loads(body), answer.json(), began, time.monotonic()
        )
        (self.server.init_calls if is_init else self.server.calls).append(call)
        self.reply(answer.status_code, {"Content-Type": answer.headers["Content-Type"]}, answer.content)


class LocalFunction(Receiver):
    def __init__(self, stack, name, programs=TARGET / "debug", stubs_init=False, stdout=None):
        """With `stubs_init`, the calls made during init are answered at once, and not by the emulator."""
        self.events, self.answers, self.calls, self.init_calls = queue.Queue(), queue.Queue(), [], []
        self.ready, self.ready_at, self.stubs_init, self.delay = threading.Event(), None, stubs_init, 0
        super().__init__(handler=RuntimeAndProxy)
        environment = environment_of(stack, name) | lambda_environment(name, self.url.removeprefix("http://"))
        binary, self.started_at = programs / template_functions()[name][0], time.monotonic()
        self.process = subprocess.Popen([binary], env=environment | {"AWS_ENDPOINT_URL": self.url}, stdout=stdout)

    def init_seconds(self):
        """From the start of the process until it asks for its first event."""
        assert self.ready.wait(PATIENCE)
        return self.ready_at - self.started_at

    def invoke(self, event):
        self.events.put(event)
        return self.answers.get(timeout=PATIENCE)

    def queued(self):
        """What it has sent to SQS, as the records of an event."""
        entries = [entry for call in self.calls if call.name == "SendMessageBatch" for entry in call.request["Entries"]]
        return [{"messageId": f"m{number}", "body": entry["MessageBody"]} for number, entry in enumerate(entries)]

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        super().__exit__()
