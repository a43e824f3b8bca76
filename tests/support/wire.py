"""HTTP on a bare socket, for clients that misbehave."""

import http.client
import json
import socket
from urllib.parse import urlsplit

from support import ADMIN_KEY, PATIENCE


def connect(server):
    url = urlsplit(server.url)
    return socket.create_connection((url.hostname, url.port), timeout=PATIENCE)


def message_request(recipient, body):
    content = json.dumps({"to": [recipient], "short": "Rising", "body": body})
    head = f"POST /v1/messages HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
    return f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode()


def read_answer(stream):
    """The status, headers and body of the next answer in a socket's file."""
    status, headers = int(stream.readline().split()[1]), http.client.parse_headers(stream)
    return status, headers, stream.read(int(headers["Content-Length"]))


def last_answer(connection):
    with connection, connection.makefile("rb") as stream:
        return read_answer(stream)
