"""Five times what the server can take. No outcome depends on how fast this machine is."""

import contextlib
import json
import os
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import eventually
from support.wire import connect, last_answer, message_request, read_answer

SECONDS = float(os.environ.get("TOCSIN_TEST_OVERLOAD_SECONDS", 1))
BUDGET_MIB = 128


def peak_mib(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) // 1024


def assert_accepted_arrive(server, hook, answers):
    """Returns how many had each status."""
    accepted = sorted(json.loads(body)["id"] for status, _, body in answers if status == 202)
    assert all(status == 202 or (status in (429, 503) and headers["Retry-After"]) for status, headers, _ in answers)
    while (count := len(hook.received)) < len(accepted):
        hook.wait(count + 1)
    assert sorted(request.headers["webhook-id"].split("-")[0] for request in hook.received) == accepted != []
    eventually(lambda: server.admin.request("GET", "/health").ok)
    server.admin.delivery(server.admin.send(server.admin.register(inbox=None)), "delivered")
    return dict(Counter(status for status, _, _ in answers))


def measure_rate(server, request):
    """Of 32 clients that each wait for their answer."""

    def send_for_a_second(_):
        with connect(server) as connection, connection.makefile("rb") as stream:
            answers = []
            while not answers or time.monotonic() < start + 1:
                connection.sendall(request)
                answers.append(read_answer(stream))
            return answers

    start = time.monotonic()
    with ThreadPoolExecutor(32) as clients:
        answers = [answer for some in clients.map(send_for_a_second, range(32)) for answer in some]
    return len(answers) / (time.monotonic() - start), answers


def test_five_times_the_rate_is_held_back_or_refused(serve, receiver):
    server, hook = serve(attempt_timeout="45s"), receiver.hook()
    request = message_request(server.admin.register(http=hook.url), "x" * 1000)
    rate, answers = measure_rate(server, request)

    # These clients keep to their timetable, and wait for no answer.
    connections, count, start = [connect(server) for _ in range(500)], round(5 * rate * SECONDS), time.monotonic()
    for number in range(count):
        time.sleep(max(0, start + number / (5 * rate) - time.monotonic()))
        connections[number % 500].sendall(request)
    offered = count / (time.monotonic() - start)
    for first, connection in enumerate(connections):
        with connection, connection.makefile("rb") as stream:
            answers += [read_answer(stream) for _ in range(first, count, 500)]

    statuses = assert_accepted_arrive(server, hook, answers)
    print(f"Offered {offered:.0f}/s to a capacity of {rate:.0f}/s: {statuses}, peak {peak_mib(server)} MiB")
    assert peak_mib(server) < 2 * BUDGET_MIB


def test_five_times_the_memory_for_requests_is_refused(serve, receiver):
    server, hook = serve(attempt_timeout="45s"), receiver.hook()
    request = message_request(server.admin.register(http=hook.url), "x" * 2**20)
    connections = [connect(server) for _ in range(5 * BUDGET_MIB)]
    # The last byte is held back, so that all are in progress at once.
    for part in (request[:-1], request[-1:]):
        assert peak_mib(server) < 4 * BUDGET_MIB
        for connection in connections:
            # A refusal comes before the end of the body, and closes the connection.
            with contextlib.suppress(ConnectionError):
                connection.sendall(part)

    statuses = assert_accepted_arrive(server, hook, [last_answer(connection) for connection in connections])
    print(f"Offered {len(connections)} MiB at once: {statuses}, peak {peak_mib(server)} MiB")
    # An accepted body is held several times over on its way to the disk and the receiver.
    assert statuses[503] > statuses[202] and peak_mib(server) < 8 * BUDGET_MIB
