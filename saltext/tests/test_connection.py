"""Answers as the ledger gives them, and as proxies rewrite them."""

import gc
import http.client
import socket
import threading

import pytest
import salt.utils.jid

from saltext.ledger import codec, connection, listing, settings, transport
from saltext.ledger.errors import LedgerError

TYPE = b"Content-Type: application/msgpack\r\n"
PLAIN = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n" + TYPE + b"\r\n\x91\x01"


def ask(*answers):
    """Return what a connection makes of each answer, which comes in pieces."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client = connection.Connection(settings.read({"ledger.url": url}), url, 30)
        peer, _ = listener.accept()

    def serve():
        with peer:
            for pieces in answers:
                peer.recv(1 << 16)
                for piece in pieces:
                    peer.sendall(piece)

    server = threading.Thread(target=serve)
    server.start()
    try:
        return [(*client.ask("GET", "/", "", b"", 30), client.reusable) for _ in answers]
    finally:
        client.close()
        server.join()


def test_a_proxys_answers_leave_the_connection_in_step():
    chunked = (
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
        + TYPE
        + b"\r\n1\r\n\x91\r\n1\r\n\x01\r\n0\r\n\r\n"
    )
    page = b"HTTP/1.1 502 Bad Gateway\r\ncontent-type: text/html\r\ncontent-length: 4\r\n\r\n<h1>"
    closing = PLAIN.replace(TYPE, TYPE + b"Connection: close\r\n")
    good = (200, b"\x91\x01", True)
    bytewise = [bytes([byte]) for byte in PLAIN]
    assert ask([PLAIN], [chunked], [page], bytewise, [closing]) == [
        good,
        good,
        (502, None, True),
        good,
        (200, b"\x91\x01", False),
    ]


def test_half_an_answer_is_none():
    with pytest.raises(http.client.IncompleteRead):
        ask([PLAIN[:-1]])


def in_parts(*documents, end=bytes(8)):
    body = b"".join(len(part).to_bytes(8, "big") + part for part in map(codec.encode, documents)) + end
    head = f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Type: {connection.PARTS}\r\n\r\n"
    return [head.encode(), b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)]


def test_parts_add_up_and_count_only_with_their_end_mark():
    parts = {"returns": {"a": 1}}, {"returns": {"b": 2}, "trimmed": ["b"]}
    whole = {"returns": {"a": 1, "b": 2}, "trimmed": ["b"]}
    assert ask(in_parts(*parts), [PLAIN]) == [(200, whole, True), (200, b"\x91\x01", True)]
    with pytest.raises(http.client.IncompleteRead):
        ask(in_parts(*parts, end=b""))


def test_the_ledgers_answers_need_no_http_client(caches, monkeypatch):
    monkeypatch.delattr(http.client, "HTTPResponse")
    assert caches["ledger.get_jid"]("unknown") == {}
    assert caches["ledger.get_jids"]() == {}


@pytest.mark.parametrize(
    "jid", ["20260304050607000008", "20261231235959999999_1", "20260101abcdefghijkl", "x"]
)
def test_start_times_are_salts(jid):
    assert listing._summary({"jid": jid, "load": {}})["StartTime"] == salt.utils.jid.jid_to_time(jid)


def test_threads_that_decode_leave_the_collector_on(monkeypatch):
    first, isenabled = codec.uncollected(), gc.isenabled
    first.__enter__()

    def look_as_the_first_ends():
        enabled = isenabled()
        first.__exit__(None, None, None)
        return enabled

    with monkeypatch.context() as patched:
        patched.setattr(gc, "isenabled", look_as_the_first_ends)
        codec.decode(b"\x01")
    assert gc.isenabled()


@pytest.mark.parametrize("urls", ["http://up,http://dead", "http://dead,http://up"])
def test_a_server_that_says_why_it_cannot_serve_is_heard(monkeypatch, urls):
    def exchange_with(config, server, *_):
        if server == "http://dead":
            raise LedgerError("connection refused")
        return 503, b"no majority"

    monkeypatch.setattr(transport, "_exchange_with", exchange_with)
    assert transport.exchange(settings.read({"ledger.url": urls}), "GET", "/", b"", 60) == (
        503,
        b"no majority",
    )
