"""A wall clock that is set forwards and back."""

import pytest

from support import eventually
from support.clock import FakeClock
from support.traffic import SETTINGS, Traffic

HOUR, DAY = 3600, 86_400


@pytest.fixture
def clock(tmp_path):
    return FakeClock(tmp_path)


def test_nothing_is_lost_or_out_of_order_while_the_clock_jumps(serve, receiver, clock):
    server = serve(environment=clock.environment, **SETTINGS)
    with Traffic(server, receiver) as traffic:
        # What was waiting at a step back is due when its time comes again, so the last step is the furthest ahead.
        for offset in (HOUR, -HOUR, 2, -2, DAY, -DAY, 0, 2 * DAY):
            traffic.advance(15)
            clock.set(offset)
        traffic.advance(15)
    assert traffic.unanswered == traffic.refusals == []
    print("A clock that jumps:", traffic.assert_nothing_lost())
    eventually(lambda: server.admin.request("GET", "/health").ok)


def test_a_year_ahead_brings_one_retry_and_expires_nothing_unresolved(serve, receiver, clock):
    server, hook = serve(environment=clock.environment, retry_schedule="1h,1h,1h", tick="200ms"), receiver.hook(503)
    body = "0123456789" * 50_000
    message = server.admin.send(server.admin.register(http=hook.url), body=body)
    server.admin.delivery(message, "retrying")
    clock.set(365 * DAY)
    eventually(lambda: server.admin.delivery(message, "retrying")["retries"] == 1)
    hook.answer = 200
    clock.set(365 * DAY + HOUR + 60)
    assert server.admin.delivery(message, "delivered")["retries"] == 2
    assert [request.body.decode() == body for request in hook.received] == [True] * 3


def test_new_work_is_not_held_up_after_a_step_back(serve, receiver, clock):
    server = serve(environment=clock.environment, **SETTINGS)
    traffic = Traffic(server, receiver)
    clock.set(-DAY)
    with traffic:
        traffic.advance(15)
    traffic.assert_nothing_lost()
    assert server.admin.request("GET", "/health").ok
