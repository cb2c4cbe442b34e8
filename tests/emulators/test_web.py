import socket
import ssl

import httpx
import pytest

from tenure.server.tls import tls_context
from tests.emulators.careless import Careless
from tests.server.test_run import certify


def connect(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (b"Transfer-Encoding: chunked", b"411"),
        (b"Content-Length: -1", b"411"),
        (b"Content-Length: 9999999", b"413"),
    ],
)
def test_a_body_without_a_fair_length_is_refused(client, header, status):
    with connect(client.url) as line:
        line.sendall(b"POST /liqid/api/v2/fabric/edit HTTP/1.1\r\n%s\r\n\r\n" % header)
        assert line.recv(4096).split()[1] == status


def test_half_a_request_is_no_write(emulator, client):
    with connect(client.url) as line:
        line.sendall(b"POST /liqid/api/v2/fabric/edit HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        line.shutdown(socket.SHUT_WR)
        assert line.recv(4096) == b""
    assert emulator.log == []


def test_tls_is_served_even_beside_a_mute_or_doubting_caller(emulator, tmp_path, capsys):
    certificate, key = certify(tmp_path, "director")
    with emulator.serving(tls=tls_context(certificate, key)) as url, connect(url):
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            Careless(url).listed()
        client = Careless(url, verify=ssl.create_default_context(cafile=certificate))
        emulator.switch("drop-reply")
        assert (client.change("attach", "b", "g1"), client.listed()["gpu1"]) == ("lost", "b")
    assert capsys.readouterr().err == ""


def test_the_fabric_outlives_its_server(emulator):
    with emulator.serving() as url:
        Careless(url).change("attach", "b", "g1")
    with emulator.serving() as url:
        assert Careless(url).listed()["gpu1"] == "b"
