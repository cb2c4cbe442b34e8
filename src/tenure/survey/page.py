"""The survey as one HTML page."""

from tenure.report import page
from tenure.survey import diagram
from tenure.survey.outline import CHAPTERS, Outline, spans
from tenure.survey.summary import Summary


def render(summary: Summary) -> str:
    stack, side, height = diagram.lay_out(summary.findings)
    return page.render(
        "survey.html",
        styles=["survey.css"],
        package="tenure.survey",
        doc=Outline(summary),
        summary=summary,
        chapters=CHAPTERS,
        spans=spans,
        diagram={
            "stack": stack,
            "side": side,
            "width": diagram.WIDTH,
            "height": height,
            "empty": diagram.EMPTY,
            "caption": diagram.CAPTION,
        },
    )
