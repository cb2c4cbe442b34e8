"""Writing files so that a failure leaves nothing half-written."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from tenure.model.errors import InputError, Problem


def write_file(path: Path | str, content: str | bytes, *, overwrite: bool = True) -> None:
    """Text is written as UTF-8. Missing folders are made."""
    write_files(Path(path).parent, {Path(path).name: content}, overwrite=overwrite)


def write_files(folder: Path | str, files: Mapping[str, str | bytes], *, overwrite: bool = True) -> None:
    """No file appears under its name until all are written. Other files in the folder are left alone."""
    paths = {
        Path(folder, name): each.encode() if isinstance(each, str) else each for name, each in files.items()
    }
    if not overwrite and (taken := [path for path, data in paths.items() if _holds_other(path, data)]):
        remedy = "Choose another place, or pass --force to replace it."
        raise InputError(Problem("already exists", remedy, str(path)) for path in taken)
    with ExitStack() as stack:
        for path, data in paths.items():
            stack.enter_context(staged(path)).write_bytes(data)


def _holds_other(path: Path, data: bytes) -> bool:
    return path.is_file() and (path.stat().st_size != len(data) or path.read_bytes() != data)


@contextmanager
def staged(path: Path | str) -> Iterator[Path]:
    """Yields a path to write to, which becomes `path` if the block succeeds and vanishes if it does not."""
    path = Path(path)
    if path.is_dir():
        raise InputError(Problem("is a folder", "Name a file.", str(path)))
    if path.exists() and not path.is_file():
        # A device or a pipe, such as /dev/stdout, must be written to, not replaced.
        yield path
        return
    target = path.resolve()
    new_folders = list(takewhile(lambda folder: not folder.exists(), target.parents))
    draft = target.with_name(f".{os.urandom(6).hex()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink(missing_ok=True)
            for folder in new_folders:
                folder.rmdir()
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise InputError(Problem(f"cannot be written: {error.strerror}", file=str(path))) from None
        raise
