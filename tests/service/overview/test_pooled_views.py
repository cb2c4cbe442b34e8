"""A fabric's GPUs, through the real service, agents and an emulated Director."""

import httpx

from tests.servers.process import wait_for
from tests.service.fabrics.rack import rack
from tests.service.overview.looking import view

SPARE = ", {name: gpu-b, device: gpu8, model: A100, uuid: GPU-spare}"


def first(drawn):
    return drawn["fabrics"][0]["gpus"][0]


def history(timeline):
    data = timeline["data"]
    return [(data["texts"][held], data["texts"][place]) for _, held, place, *_ in data["pooled"][0][1]]


def test_allocation_is_shown_beside_attachment_through_an_unknown_effect(tmp_path, monkeypatch):
    monkeypatch.setattr("tenure.engine.mover.LOOK_EVERY", 6000)
    monkeypatch.setattr("tenure.service.fabrics.link.LOOK_EVERY_S", 1)
    with rack(tmp_path, switches=["host-sees-nothing=sealed"], more=SPARE) as site:
        headers = {"Authorization": f"Bearer {site.token(principal='eve', role='auditor')}"}
        client = site.stack.enter_context(
            httpx.Client(base_url=site.server, headers=headers, trust_env=False)
        )
        site.hold_the_gpu()
        held, loose = view(client, "/v1/map")["fabrics"][0]["gpus"]
        assert (held["state"], held["allocated"], held["attached"]) == ("b", "batch", "batch")
        assert (loose["state"], loose["allocated"], loose["attached"]) == ("f", None, None)
        closures = {each["name"]: each["closes"] for each in view(client, "/v1/closures")["items"]}
        assert closures == {"edits:f1": "moves", "inventory:f1": "fabric", "ledger": "everything"}

        site.ask_for_it()
        gpu = first(view(client, "/v1/map", lambda drawn: first(drawn)["effect"] == "attach gpu-a to sealed"))
        assert (gpu["state"] in "mq", gpu["attached"]) == (True, None)
        assert not first(view(client, "/v1/map", lambda drawn: first(drawn)["state"] == "q"))["known"]
        past = history(view(client, "/v1/timeline", lambda each: history(each)[-1][1] == "unknown"))
        assert past[0] == ("free", "in batch")
        assert ("held by research/nightly", "in batch") in past

        # A window that opens after all of this still knows how things stood.
        with monkeypatch.context() as patch:
            patch.setattr("tenure.service.overview.recent.MOST_EVENTS", 1)
            assert history(view(client, "/v1/timeline", hours=1))[-1][1] == "unknown"
        site.emulator.switch("host-sees-nothing=sealed,off")
        assert wait_for(site.served)
        assert ("held by hospital/triage", "in sealed") in history(view(client, "/v1/timeline", hours=2))
