import re
from pathlib import Path

import tenure.agent
from tenure.drivers import nvml_calls


def test_the_manual_lists_every_nvml_call_and_no_other():
    manual = (Path(__file__).parents[2] / "docs" / "agent.md").read_text()
    files = [*Path(tenure.agent.__file__).parent.glob("*.py"), Path(nvml_calls.__file__)]
    source = "".join(file.read_text() for file in files)
    called = set(re.findall(r"nv\.(nvml(?:Device|System|Init|Shutdown)\w*)", source))
    assert called == set(re.findall(r"`(nvml\w+)`", manual))
