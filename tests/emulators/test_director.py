import pytest

from tenure.emulators.liqid import Emulator
from tests.emulators.careless import FABRIC, Careless


def test_a_move_is_two_transactions_with_the_free_pool_between(emulator, client):
    client.stage("detach", "a", "g0")
    assert client.listed()["gpu0"] == "mach-a"
    assert client.write("reprogram", "a") == "done"
    assert (client.listed()["gpu0"], client.seen("a")) == ("n/a", [])
    assert client.change("attach", "b", "g0") == "done"
    assert client.listed()["gpu0"] == "b"
    assert [each["uuid"] for each in client.seen("b")] == [emulator.uuids["g0"]]
    assert [(each.outcome, each.reply) for each in emulator.log] == [("applied", "done")] * 6
    assert [each["free"] for host in "ab" for each in client.body(host)["connection_history"]] == [
        True,
        False,
    ]
    assert emulator.violations() == []


def test_entities_keep_their_odd_wire_forms(client):
    machine, (status, _) = client.body("a"), client.get("status/gpu", filter="false")
    attached, free = client.get("predevice", dev_type="gpu", grp_id=machine["grp_id"])
    assert (attached["mach_id"], free["mach_id"], attached["index"]) == (str(machine["mach_id"]), "n/a", "0")
    assert isinstance(machine["mach_id"], int)
    assert "dev_id" not in attached
    assert not {"mach_id", "grp_id"} & status.keys()
    assert status["dev_id"] != status["fabr_gid"]
    assert int(status["dev_id"], 16) == int(status["fabr_gid"], 16)
    assert client.get("fabric/id") == [machine["fabr_id"]]
    assert client.get("group/mapper", **{"group-name": "tenure"}) == [machine["grp_id"]]
    assert client.get(f"machine/details/{machine['mach_id']}")[0]["gpu-count"] == 1
    assert client.get("machine", mach_name="nobody") == client.get("status/gpu", filter="true") == []
    assert [each["device_type"] for each in client.get("status")] == ["gpu", "gpu", "compute", "compute"]
    assert [each["run"] for each in client.get("node/status")] == ["up", "up"]
    assert "tenure-emulator" in [each["component"] for each in client.get("version")]


def test_a_card_is_known_to_the_director_by_serial_and_never_by_uuid(emulator, client):
    (info,) = client.get("device/info/gpu/gpu0")
    assert (info["serial_num"], info["model"]) == (client.seen("a")[0]["serial"], "L40S")
    assert emulator.uuids["g0"] not in str(client.get("device/info/gpu"))


@pytest.mark.parametrize(
    ("value", "names"), [("all", ["pcpu0", "pcpu1", "gpu0", "gpu1"]), ("free", ["gpu1"])]
)
def test_a_query_by_group_alone_has_two_readings(emulator, client, value, names):
    emulator.switch(f"group-lists={value}")
    ids = {key: client.body("a")[key] for key in ("grp_id", "mach_id")}
    assert [each["name"] for each in client.get("predevice", grp_id=ids["grp_id"])] == names
    assert [each["name"] for each in client.get("predevice", **ids)] == ["pcpu0", "gpu0"]


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("edit a; edit b", "mach-a is being edited"),
        ("edit a; edit a", "is being edited"),
        ("attach b g1", "not being edited"),
        ("edit a; attach b g1", "not being edited"),
        ("edit b; attach b g0", "not in the group's free pool"),
        ("edit b; detach b g0", "does not have gpu0"),
        ("edit a; detach a g0; detach a g0; reprogram a; reprogram a", "not being edited"),
        ("edit b; attach b g1; attach b g1; reprogram b; attach b g1", "not being edited"),
        ("edit a; detach a g0; reprogram a; edit b; attach b g0; attach b g1", "no room"),
        ("edit a; cancel a; cancel a", "not being edited"),
        ("edit a; cancel b", "not being edited"),
    ],
)
def test_a_refused_write_changes_nothing(emulator, client, script, why):
    *accepted, last = [step.split() for step in script.split(";")]
    assert [client.write(*step) for step in accepted] == ["done"] * len(accepted)
    before = emulator.state()
    assert client.write(*last) == "refused"
    assert why in emulator.log[-1].detail
    assert emulator.state() == before


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda body: body["machine"].pop("p2p"), "the Machine lacks p2p"),
        (lambda body: body["machine"].update(mach_id="17"), "no machine"),
        (lambda body: body["machine"].update(index=False), "index of the Machine"),
        (lambda body: body["machine"].update(connection_history=None), "connection_history of the Machine"),
        (lambda body: body["groupDeviceRelator"].update(group=[]), "the Group lacks"),
        (lambda body: body["groupDeviceRelator"]["deviceStatus"].update(dev_id="0x013600"), "dev_id of"),
        (lambda body: body["groupDeviceRelator"]["deviceStatus"].update(name=["gpu0"]), "no GPU"),
        (lambda body: body.clear(), "the Relator lacks machine"),
    ],
)
def test_a_body_must_echo_what_was_read(client, spoil, why):
    client.write("edit", "a")
    body = client.body("a", "g0")
    spoil(body)
    assert why in client.send("detach", body).json()["response"]["errors"][0]["message"]


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b'"\xff"', b"[" * 100_000, b"1e999999"], ids=len)
def test_a_body_that_is_not_json_is_refused(client, body):
    reply = client.http.post("fabric/edit", content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()["response"]["code"]) == (400, 400)


def test_what_is_not_emulated_is_refused_and_logged(emulator, client):
    assert client.http.get("fabric/topology").status_code == 404
    assert client.http.post("system/state/reset").status_code == 404
    assert [(each.call, each.outcome) for each in emulator.log] == [("other", "refused")]


def test_a_login_is_by_basic_or_by_a_key_and_neither_reaches_the_log(tmp_path):
    login, path = ("admin", "pässword"), tmp_path / "log"
    with path.open("wb") as file, (emulator := Emulator(FABRIC, login=login, log_file=file)).serving() as url:
        client = Careless(url)
        for auth in (None, ("admin", "wrong")):
            assert client.http.get("group", auth=auth).status_code == 401
            assert client.http.post("digest/one", auth=auth).status_code == 401
            assert client.http.get(f"{url}/emulator/log", auth=auth).status_code == 401
        assert client.http.get("group", auth=login).status_code == 200
        assert len(client.seen("a")) == 1
        key = client.login("one", login)
        body = client.body("a")
        assert client.send("edit", body).status_code == 200
        assert client.http.post("digest/two").status_code == 401
        assert client.http.post("digest/one", auth=login).status_code == 409
        assert client.http.delete("digest/one", auth=login).json()["response"]["data"] == ["one"]
        assert client.send("cancel", body).status_code == 401
        logs = client.http.get(f"{url}/emulator/log", auth=login).raise_for_status().text + path.read_text()
        client.http.close()
    assert [(each.sender, each.outcome) for each in emulator.log] == [("one", "applied"), ("one", "refused")]
    assert key not in logs
    assert login[1] not in logs
