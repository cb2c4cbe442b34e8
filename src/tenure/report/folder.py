"""What `--out DIR` leaves behind: a report and an evidence packet, both or neither."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tenure.evidence.writer import PacketWriter
from tenure.formats.output import staged
from tenure.model.contract import Contract
from tenure.model.events import Event
from tenure.model.pool import Pool
from tenure.model.statement import Statement
from tenure.report.html import report_html


def write_folder(
    folder: Path, pool: Pool, contract: Contract, statement: Statement, events: Sequence[Event], **page: Any
) -> list[Path]:
    """`page` are the options of `report_html`. Returns the files."""
    report, html = folder / "report.html", report_html(pool, contract, statement, events, **page)
    with staged(report) as draft, PacketWriter(folder, pool, contract) as packet:
        draft.write_text(html, encoding="utf-8")
        for event in events:
            packet.record(event)
        packet.finish(statement)
    return [report, packet.path]
