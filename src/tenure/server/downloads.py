"""Answers that are files."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from typing import BinaryIO, Final

from starlette.responses import StreamingResponse

_PART_BYTES: Final = 1 << 18


def attachment(name: str) -> dict[str, str]:
    """A tenant's name may hold anything, and a file's name in a header may not."""
    plain = re.sub("[^A-Za-z0-9._-]", "_", name)
    return {"Content-Disposition": f'attachment; filename="{plain}"'}


def streamed(file: BinaryIO, name: str, media_type: str) -> StreamingResponse:
    """Closes the file when it is done."""

    async def parts() -> AsyncIterator[bytes]:
        with file:
            while part := await asyncio.to_thread(file.read, _PART_BYTES):
                yield part

    headers = attachment(name) | {"Content-Length": str(os.fstat(file.fileno()).st_size)}
    return StreamingResponse(parts(), headers=headers, media_type=media_type)
