"""A browser's session."""

from datetime import datetime

from pydantic import Field

from tenure.client.wire.access import Principal
from tenure.client.wire.common import Answer


class Session(Answer):
    principal: Principal
    may: list[str] = Field(description="Its actions, for menus. A rule may still refuse a given request.")
    csrf: str = Field(description="Send it as `X-CSRF-Token` with every request but a GET.")
    expires: datetime
