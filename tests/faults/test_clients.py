"""Clients that are slow, close half of their connection, or leave."""

import contextlib
import socket
import struct

import pytest

from support import eventually
from support.clock import hurried_environment
from support.wire import connect, last_answer, message_request


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def hook(receiver):
    return receiver.hook()


@pytest.fixture
def recipient(server, hook):
    return server.admin.register(http=hook.url)


def test_clients_that_send_a_byte_at_a_time_are_served_and_hold_up_nobody(server, hook, recipient):
    request, slow = message_request(recipient, "slow"), [connect(server) for _ in range(200)]
    for offset in range(len(request)):
        for connection in slow:
            connection.sendall(request[offset : offset + 1])
        if offset in (20, len(request) - 20):
            server.admin.delivery(server.admin.send(recipient, body="quick"), "delivered")
    assert {last_answer(connection)[0] for connection in slow} == {202}
    assert [arrived.body for arrived in hook.wait(202)] == [b"quick"] * 2 + [b"slow"] * 200


def test_a_half_closed_client_is_answered_and_only_a_whole_request_is_stored(server, hook, recipient):
    whole = message_request(recipient, "whole")
    # The JSON of this one is complete, but its length promises more.
    cut = message_request(recipient, "cut").replace(b"Content-Length: ", b"Content-Length: 1")
    for request, status in [(cut, 400), (whole, 202)]:
        connection = connect(server)
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        assert last_answer(connection)[0] == status
    assert [arrived.body for arrived in hook.wait()] == [b"whole"]
    assert len(server.admin.every("/v1/deliveries")) == 1


def test_what_was_stored_for_a_client_that_left_is_delivered_at_the_first_attempt(server, hook, recipient):
    for number in range(200):
        with connect(server) as connection:
            # Every other one leaves with a reset.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", number % 2, 0))
            connection.sendall(message_request(recipient, str(number)))
    hook.wait(100)
    eventually(
        lambda: {(one["state"], one["retries"]) for one in server.admin.every("/v1/deliveries")} == {("delivered", 0)}
    )
    bodies = [arrived.body for arrived in hook.received]
    assert len(bodies) == len(set(bodies))


def is_open(connection):
    established = 1
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == established


@pytest.mark.parametrize("stall", ["before the head", "in the head", "in the body", "without reading"])
def test_a_client_that_stalls_loses_its_connection(serve, stall):
    server = serve(environment=hurried_environment(30))
    request = message_request("nobody", "stalled")
    sent = {
        "before the head": b"",
        "in the head": request[:30],
        "in the body": request[:-1],
        # More answers than the buffers on both sides hold, and more requests than the server reads ahead.
        "without reading": b"GET /console/console.css HTTP/1.1\r\nHost: x\r\n\r\n" * 20_000,
    }
    with connect(server) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(sent[stall])
        eventually(lambda: not is_open(connection))
        assert stall != "in the body" or last_answer(connection)[0] == 408
