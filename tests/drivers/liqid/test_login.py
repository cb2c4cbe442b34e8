import logging
import ssl
import traceback
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure.drivers.fabric import UnreadableError
from tenure.drivers.liqid import Liqid
from tenure.model.errors import InputError
from tenure.model.events import FabricCall
from tests.drivers.liqid.canned import API, KEY, canned_director, error, in_turn
from tests.servers.kubernetes import write_certificate

PASSWORD = "s3crét\\pass"
LOGIN = {"user": "ops", "password": PASSWORD}
BASIC = b64encode(f"ops:{PASSWORD}".encode()).decode()


def test_the_password_goes_only_to_the_login_and_the_key_to_all_else(canned):
    driver = Liqid(canned.url, **LOGIN)
    assert canned.seen == []
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: driver.prepare(FabricCall.OPEN, "a", None)(), range(4)))
    driver.close()
    driver.close()
    label = f"digest/{driver.sender}"
    assert [each.method for each in canned.at(label)] == ["DELETE", "POST", "DELETE"]
    for each in canned.seen:
        expected = (f"Basic {BASIC}", None) if each.path == label else (None, KEY)
        assert (each.headers.get("Authorization"), each.headers.get("X-API-Key")) == expected
    with pytest.raises(UnreadableError, match="closed"):
        driver.inventory()
    assert driver.sender != Liqid(canned.url, **LOGIN).sender


def test_a_write_keeps_the_key_that_it_was_prepared_with(canned):
    driver = Liqid(canned.url, **LOGIN)
    send = driver.prepare(FabricCall.COMMIT, "a", None)
    canned.says |= {"digest": [{"digest_key": "new"}], "version": in_turn((401, b""), canned.says["version"])}
    driver.inventory()
    send()
    assert [each.headers["X-API-Key"] for each in canned.seen[-2:]] == ["new", KEY]


def test_a_read_that_is_always_denied_logs_in_only_once_more(canned):
    canned.says["machine"] = (403, b"")
    with pytest.raises(UnreadableError, match="not accepted"):
        Liqid(canned.url, **LOGIN).inventory()
    assert len(canned.at("machine")) == 2


@pytest.mark.parametrize("reply", [[], [{"digest_key": "a\r\nX: y"}], [{"digest_key": 7}], ["label"]])
def test_a_login_that_gives_no_usable_key_goes_no_further(canned, reply):
    canned.says["digest"] = reply
    with pytest.raises(UnreadableError, match="no usable key"):
        Liqid(canned.url, **LOGIN).inventory()
    assert canned.seen == canned.at("digest")


@pytest.mark.parametrize("padding", [0, 330])
def test_no_secret_shows_even_if_the_director_echoes_it(canned, caplog, padding):
    caplog.set_level(logging.DEBUG)
    driver = Liqid(canned.url, **LOGIN)
    echo = (200, error(f"{'x' * padding}\x1b[2J\n{KEY} {PASSWORD} {BASIC}"))
    canned.says |= {"fabric/edit": echo, "version": echo}
    detail = driver.prepare(FabricCall.OPEN, "a", None)().detail
    with pytest.raises(UnreadableError) as raised:
        driver.inventory()
    shown = "".join([detail, *traceback.format_exception(raised.value), repr(vars(driver)), caplog.text])
    assert detail.isprintable()
    assert "[secret]" in detail
    assert not any(secret[:5] in shown for secret in (KEY, PASSWORD, BASIC))


def test_a_short_password_is_not_given_away_by_gaps_in_other_words(canned):
    canned.says["fabric/edit"] = (409, error("already edited, by u:edit"))
    answer = Liqid(canned.url, user="u", password="edit").prepare(FabricCall.OPEN, "a", None)()
    assert answer.detail == "POST fabric/edit: HTTP 409: already edited, by u:[secret]"


@pytest.mark.parametrize(
    ("url", "options", "said"),
    [
        ("https://ops:hunter2@director.invalid", {}, "holds a user or a password"),
        ("ops:hunter2", {}, "not a URL"),
        ("https://director.invalid?key=hunter2", {}, "not a URL"),
        ("http://director.invalid", {"user": "ops", "password": "hunter2"}, "in clear to director.invalid"),
        ("https://director.invalid", {"password": "hunter2"}, "both a user and a password"),
        ("https://director.invalid", {"user": "a:b", "password": "hunter2"}, "colon"),
        ("https://director.invalid", {"ca": "missing.pem"}, "missing.pem: cannot be read"),
        ("http://director.invalid", {"ca": "ca.pem"}, "no TLS"),
        ("https://director.invalid", {"timeout": 0}, "timeout"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_is_sent(url, options, said):
    with pytest.raises(InputError, match=said) as raised:
        Liqid(url, **options)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("path", ["/", API, API.rstrip("/")])
def test_the_url_may_end_in_the_apis_own_path(canned, path):
    assert Liqid(canned.url + path).inventory().attached["gpu0"] == "a"


def test_tls_is_verified(tmp_path):
    for name in ("director", "other"):
        write_certificate(tmp_path / name, name)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "director.crt", tmp_path / "director.key")
    with canned_director(tls) as canned:
        misnamed = canned.url.replace("127.0.0.1", "localhost")
        for url, ca in ((canned.url, None), (canned.url, "other.crt"), (misnamed, "director.crt")):
            with pytest.raises(UnreadableError, match="CERTIFICATE_VERIFY_FAILED"):
                Liqid(url, ca=ca and tmp_path / ca, **LOGIN).inventory()
        assert canned.seen == []
        driver = Liqid(canned.url, ca=tmp_path / "director.crt", **LOGIN)
        trusted, untrusted = (driver.prepare(FabricCall.OPEN, "a", None) for _ in range(2))
        assert trusted().reply == "done"
        tls.load_cert_chain(tmp_path / "other.crt", tmp_path / "other.key")
        assert untrusted().reply == "refused"
        assert len(canned.at("fabric/edit")) == 1
