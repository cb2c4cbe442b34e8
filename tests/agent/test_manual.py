import re
from pathlib import Path

import tenure.agent


def test_the_manual_lists_every_nvml_call_and_no_other():
    manual = (Path(__file__).parents[2] / "docs" / "agent.md").read_text()
    source = "".join(file.read_text() for file in Path(tenure.agent.__file__).parent.glob("*.py"))
    called = set(re.findall(r"nv\.(nvml(?:Device|System|Init|Shutdown)\w*)", source))
    assert called == set(re.findall(r"`(nvml\w+)`", manual))
