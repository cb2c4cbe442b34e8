"""The log: one JSON object a line, on standard error."""

import json
import logging
import re
from typing import Final

from tenure.model.time import format_instant

_STANDARD: Final = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime", "color_message"}

# Nothing logs these on purpose. They could come in a path, or in the text of an unexpected error.
_SECRETS: Final = re.compile(
    r"tenure_[0-9a-f]{16}_[0-9a-f]+"  # One of our tokens.
    r"|eyJ[\w-]+\.[\w-]+\.[\w-]*"  # An OIDC token.
    r"|://[^/\s:@]*:[^/\s]*@"  # A password in a URL.
    r"|input_value=.*"  # What pydantic was given.
)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": format_instant(int(record.created * 1000)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            extra["exception"] = self.formatException(record.exc_info)
        fields = {name: _masked(value) for name, value in (entry | extra | entry).items()}
        return json.dumps(fields, default=lambda value: _masked(str(value)))


def _masked(value: object) -> object:
    return _SECRETS.sub("[secret]", value) if isinstance(value, str) else value


def log_to_stderr() -> None:
    """Tenure's own lines from `info` up, and the warnings of libraries. Safe to call again."""
    root = logging.getLogger()
    if not any(isinstance(each.formatter, JsonLines) for each in root.handlers):
        handler = logging.StreamHandler()
        handler.setFormatter(JsonLines())
        root.addHandler(handler)
        logging.getLogger("tenure").setLevel(logging.INFO)
        # It warns of each malformed request, with which a stranger could fill the log.
        logging.getLogger("uvicorn").setLevel(logging.ERROR)
        logging.captureWarnings(True)
