"""The functions as `infra/deploy` builds them, against the emulator: their size, their start and a message's cost."""

import json
import statistics
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path

from support import ADMIN_KEY
from support.functions import Call, LocalFunction, sample_event
from support.receiver import Receiver
from support.stack import Stack
from support.units import item_bytes, read_units, write_units

FUNCTIONS = {"wns": "Wns", "sas": "Sas", "relay": "Relay", "api": "Api", "web": "Web", "worker": "Worker"}
STARTS = 30
MESSAGES = 100
# US dollars for a million, in us-east-1. Lambda's time is priced for arm64.
PRICES = {"http": 1.00, "invocation": 0.20, "gb_second": 13.3334, "sqs": 0.40 + 0.10, "write": 0.625, "read": 0.125}
GIGABYTES = 0.25
# What the emulator cannot tell: the seconds that a call to AWS, and a webhook, take.
CALL, WEBHOOK = 0.010, 0.100
# A function prints its metrics.
quiet = partial(LocalFunction, stdout=subprocess.DEVNULL)


def megabytes_resident(function: LocalFunction) -> float:
    status = Path(f"/proc/{function.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def in_a_row(calls: list[Call]) -> int:
    """The longest chain of calls of which each began after the one before was answered."""
    chain, last_answer = 0, 0.0
    for call in sorted(calls, key=lambda call: call.ended):
        if call.began >= last_answer:
            chain, last_answer = chain + 1, call.ended
    return chain


def notification(recipient: str, key: str, size: int) -> dict:
    event = json.dumps(sample_event("WnsDoNotification", USER_ID=recipient)).replace(ADMIN_KEY, key)
    return json.loads(event.replace("5.2</Level>", "5" * (size - 49) + "</Level>"))


def starts(stack: Stack, archives: Path, programs: Path, receiver: Receiver) -> None:
    hook = receiver.hook()
    recipient = stack.admin.register(http=hook.url)
    stack.admin.call("PUT", "/v1/partners/sample", {"url": hook.url}, 201)
    print("| Function | Zip MB | Init ms | Calls in init | Resident MB |\n|---|---|---|---|---|")
    for program, name in FUNCTIONS.items():
        times = []
        for _ in range(STARTS):
            with quiet(stack, name, programs, stubs_init=True) as function:
                times.append(function.init_seconds() * 1000)
        with quiet(stack, name, programs) as function, quiet(stack, "Wns", programs) as sender:
            for _ in range(20):
                if name == "Worker":
                    sender.invoke(notification(recipient, ADMIN_KEY, 400))
                event = sample_event(name, USER_ID=recipient, PARTNER="sample")
                function.invoke({"Records": sender.queued()[-1:]} if name == "Worker" else event)
            resident, calls = megabytes_resident(function), len(function.init_calls)
        size = (archives / program / "bootstrap.zip").stat().st_size / 1e6
        print(f"| `{program}` | {size:.1f} | {statistics.median(times):.1f} | {calls} | {resident:.0f} |")


def cost(stack: Stack, programs: Path, receiver: Receiver, size: int, batch: int) -> dict[str, float]:
    hook, key = receiver.hook(), stack.admin.with_scopes("notify").key
    event, rows = notification(stack.admin.register(http=hook.url), key, size), []
    with quiet(stack, "WnsDoNotification", programs) as wns, quiet(stack, "Worker", programs) as worker:
        # The delay lets calls that are made together be seen to overlap.
        wns.delay = worker.delay = 0.05
        for _ in range(MESSAGES // 10 if batch == 1 else MESSAGES // batch):
            accepted, worked = len(wns.calls), len(worker.calls)
            for _ in range(batch):
                assert wns.invoke(event)["statusCode"] == 200
            assert worker.invoke({"Records": wns.queued()[-batch:]}) == {"batchItemFailures": []}
            rows.append((in_a_row(wns.calls[accepted:]) / batch, in_a_row(worker.calls[worked:])))
    calls, count = sorted(wns.calls + worker.calls, key=lambda call: call.began), len(hook.received)
    names, (to_answer, to_deliver) = (
        Counter(call.name for call in calls),
        map(statistics.median, zip(*rows, strict=True)),
    )
    assert count == len(rows) * batch and len(hook.received[0].body) == size
    assert set(names) == {"GetItem", "PutItem", "SendMessageBatch"}
    in_table, in_indexes = (units / count for units in write_units(calls))
    stored = item_bytes([call for call in calls if call.name == "PutItem"][-1].request["Item"])
    # The chart's job reads each delivery once more, many to a unit.
    reads = read_units(calls) / count + stored / 4096
    seconds = to_answer * CALL + (to_deliver * CALL + WEBHOOK) / batch
    print(
        f"{size} bytes in batches of {batch}: {in_table:g} + {in_indexes:g} write units, {reads:.2f} read units, ",
        end="",
    )
    print(f"{stored} bytes stored; calls in a row: {to_answer:g} to answer, {to_deliver:g} to deliver")
    return {
        "API Gateway": PRICES["http"],
        "Lambda requests": PRICES["invocation"] * (1 + 1 / batch),
        "Lambda time": PRICES["gb_second"] * GIGABYTES * seconds,
        # Lambda itself receives and deletes each batch.
        "SQS": PRICES["sqs"] * (names["SendMessageBatch"] / count + 2 / batch),
        "Table writes": PRICES["write"] * in_table,
        "Index writes": PRICES["write"] * in_indexes,
        "Reads": PRICES["read"] * reads,
    }


def main(archives: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, Receiver() as receiver:
        programs = Path(folder) / "programs"
        for program in FUNCTIONS:
            extracted = Path(zipfile.ZipFile(archives / program / "bootstrap.zip").extract("bootstrap", programs))
            extracted.rename(programs / program).chmod(0o755)
        stack = Stack(Path(folder), code=archives, Workers="paused")
        starts(stack, archives, programs, receiver)
        print()
        costs = [cost(stack, programs, receiver, *case) for case in ((400, 10), (400, 1), (4096, 10))]
    print("\n| USD a million | 400 bytes | Unbatched | 4 KB |\n|---|---|---|---|")
    for name in [*costs[0], "Total"]:
        print(f"| {name} |", *(f"{one.get(name, sum(one.values())):.2f} |" for one in costs))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
