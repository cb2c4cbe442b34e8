"""Pages: each is one file that needs no network, and in which users' text stays text."""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files

import msgspec
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tenure.report import words
from tenure.report.marks import MARKS

_HOME = "tenure.report"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([^"]+)";\n', re.MULTILINE)


def render(
    template: str,
    *,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    package: str = _HOME,
    **context: object,
) -> str:
    """Fills a template that extends `base.html`.

    Templates are looked up in `package`'s `templates` folder, then in this one's. `styles` and `scripts` name
    files in its `static` folder. The scripts and what they import become one module, the only script that the
    page may run.
    """
    style = _static(_HOME, "base.css") + "".join(_static(package, name) for name in styles)
    script = "".join(_modules(package, scripts, set()))
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    page = _environment(package).get_template(template)
    return page.render(context, style=Markup(style), script=Markup(script), script_hash=script_hash)


def _static(package: str, name: str) -> str:
    return (files(package) / "static" / name).read_text(encoding="utf-8")


def _modules(package: str, names: Sequence[str], seen: set[str]) -> Iterator[str]:
    """Each once, after those that it imports. Joined, they share one scope, so their names must differ."""
    for name in names:
        if name not in seen:
            seen.add(name)
            source = _static(package, name)
            yield from _modules(package, _IMPORT.findall(source), seen)
            yield _IMPORT.sub("", source)


def _data_block(document: object) -> Markup:
    """JSON for a `<script type="application/json">`, which only a `<` could end."""
    return Markup(msgspec.json.encode(document).decode().replace("<", "\\u003c"))


def _shown(value: object) -> object:
    return words.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(each) for each in dict.fromkeys((package, _HOME))]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    spellings = (words.number, words.money, words.amount, words.gpu_hours, words.percent)
    phrases = (words.duration, words.about, words.moment, words.some)
    environment.filters.update({each.__name__: each for each in (*spellings, *phrases)})
    environment.filters.update(counted=words.count, data_block=_data_block)
    environment.globals.update(MARKS=MARKS, PROVENANCE=words.PROVENANCE, version=version("tenure"))
    return environment
