"""What to say when an optional part of Tenure is not installed.

Tenure is in no package index, so `pip install tenure[serve]` could fetch a stranger's package. The command
given here names the place that this copy came from, or else only the packages that the extra adds.
"""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tenure.model.errors import InputError, Problem

if TYPE_CHECKING:
    from importlib.metadata import Distribution

Extra = Literal["agent", "mcp", "postgresql", "serve"]


@contextmanager
def needing(extra: Extra) -> Iterator[None]:
    """Turns a failed import of another project's package into advice."""
    try:
        yield
    except ImportError as error:
        package = (error.name or "").partition(".")[0]
        if package == "tenure" or package in sys.stdlib_module_names:
            raise  # No extra would mend that.
        cause = f"this needs Tenure's `{extra}` extra ({error})"
        raise InputError(Problem(cause, f"Install it with:\n  {install_command(extra)}")) from None


def install_command(extra: Extra) -> str:
    """Adds the extra to the environment that is running, whichever is first on the user's PATH."""
    from importlib.metadata import distributions

    if find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # uv makes environments without pip.
        installer = ["uv", "pip", "install", "--python", sys.executable]
    installed = next(iter(distributions(name="tenure")), None)
    if installed is None:  # Run from a source tree.
        return shlex.join([*installer, "--editable", f"{Path(__file__).parents[3]}[{extra}]"])
    return shlex.join([*installer, *(_origin(installed, extra) or _packages(installed, extra))])


def _origin(installed: "Distribution", extra: Extra) -> list[str] | None:
    """The clone, archive or commit that the installer recorded (PEP 610), unless it has since gone."""
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    record = json.loads(installed.read_text("direct_url.json") or "{}")
    if "url" not in record:
        return None
    url = urlsplit(record["url"])
    local = Path(url2pathname(url.path)) if url.scheme == "file" else None
    if local and not local.exists():
        return None
    within = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
    if vcs := record.get("vcs_info"):
        return [f"tenure[{extra}] @ {vcs['vcs']}+{record['url']}@{vcs['commit_id']}{within}"]
    if local and not within:
        return ["--editable"] * record.get("dir_info", {}).get("editable", False) + [f"{local}[{extra}]"]
    return [f"tenure[{extra}] @ {record['url']}{within}"]


def _packages(installed: "Distribution", extra: Extra) -> list[str]:
    asked = re.compile(rf"""(?:;| and) *extra *== *['"]{extra}['"]$""")
    return [asked.sub("", each).strip() for each in installed.requires or () if asked.search(each)]
