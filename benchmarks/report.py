"""What the report costs: `python benchmarks/report.py DIR`, where DIR holds an evidence packet.

With Chromium on the path, it also times opening the page and drawing the whole period again.
"""

import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from tenure.evidence.packet import Packet
from tenure.report.html import report_html

# Reading a pixel back makes the browser finish the drawing that it has queued.
REDRAW = """async () => {
  const began = performance.now();
  document.getElementById("zoom-all").click();
  await new Promise(requestAnimationFrame);
  document.getElementById("lanes").getContext("2d").getImageData(0, 0, 1, 1);
  return performance.now() - began;
}"""


def make(folder):
    with Packet(folder) as packet:
        statement = packet.statement()
        began = time.process_time()
        html = report_html(packet.pool, packet.contract, statement, packet.events())
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(statement.jobs):,} jobs, {statement.events:,} events")
    print(f"made in {seconds:.1f} CPU s: {len(html) / 1e6:.1f} MB; peak memory {peak:.0f} MiB in all")
    return html


def browse(html, chromium):
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        file = Path(scratch, "report.html")
        file.write_text(html, encoding="utf-8")
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        began = time.perf_counter()
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        print(f"opened in {time.perf_counter() - began:.1f} s")
        print(
            f"whole period drawn in {median(page.evaluate(REDRAW) for _ in range(9)):.0f} ms, the median of 9"
        )


if __name__ == "__main__":
    made = make(sys.argv[1])
    if found := shutil.which("chromium"):
        browse(made, found)
