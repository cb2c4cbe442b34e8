"""A fabric that has no edits, as Redfish has none: an attach or a detach is one call."""

from tenure.drivers.liqid import Liqid
from tenure.model.events import FabricCall
from tests.servers.process import wait_for
from tests.service.fabrics.rack import LOGIN, Rack, rack


class Editless(Liqid):
    """The Director's three writes are its own business."""

    def __init__(self, url):
        super().__init__(url, user=LOGIN[0], password=LOGIN[1], timeout=20)
        self.calls = {call: self.calls[call] for call in (FabricCall.ATTACH, FabricCall.DETACH)}

    def prepare(self, call, machine, device):
        assert call in self.calls

        def send():
            for each in (FabricCall.OPEN, call, FabricCall.COMMIT):
                if (answer := Liqid.prepare(self, each, machine, device)()).reply != "done":
                    break
            return answer

        return send


def test_each_effect_is_one_call_and_a_lost_reply_settles_with_no_probe(tmp_path, monkeypatch):
    monkeypatch.setattr(Rack, "driver", lambda site: Editless(site.url))
    with rack(tmp_path, switches=["drop-reply=reprogram,2"]) as site:
        site.ask_for_it()
        assert wait_for(site.served)
        assert [each["call"] for each in site.told("call_intended")] == ["detach", "attach"]
        assert [each["reply"] for each in site.told("call_answered")] == ["done", "lost"]
        assert (site.emulator.violations(), site.emulator.hazards()) == ([], [])
