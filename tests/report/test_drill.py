import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.drill.conftest import guest
from tests.drill.courses import Told

NAME = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_sets_a_drill_beside_its_rehearsal_and_says_who_disagrees(visit, tmp_path, width):
    told = Told(guest(f'"{NAME}"', "1m"), repeat=3).ran(NAME, 0, 20, "PREEMPTED", warned=10, stop_at=20)
    told.said(NAME, start=0.3, notice=10, progress=13).outcome("it was interrupted").write(tmp_path)
    page = visit((tmp_path / "report.html").read_text(), width)
    assert "partial" in page.inner_text("#verdict .provenance").lower()
    assert "1 of 3 trials" in page.inner_text("#drill thead")
    row = page.locator("#witnesses tbody tr").inner_text().split("\t")
    assert row == [NAME, "1", "notice", "it had 10.0s of notice", "it had 3.0s"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert Axe().run(page, context="#verdict, #drill, #witnesses").response["violations"] == []
