"""Tables as people save them: any usual separator, title lines above the header, and empty rows."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Final

from tenure.formats import times
from tenure.formats.spelling import listed, quoted
from tenure.formats.text import MIB, read_text
from tenure.model.errors import InputError, Problem

MAX_TABLE_BYTES: Final = 256 * MIB
MAX_ROWS: Final = 2_000_000
MAX_TITLE_LINES: Final = 30

_END: Final = "\0"
"""Read after the last line. Text holds no NUL, so a cell that ends in one began at an unclosed quote."""
_SEPARATORS: Final = ",;\t|"
_FORMULA: Final = re.compile(r"'*[=+\-@\t\r](?![0-9.]+\Z)|'*[=@]")


def column_key(heading: str) -> str:
    """What is compared of a heading: `Submit Time` and `submit_time` are one."""
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


class Table:
    """A header and its rows. The header is the early line that holds most of the `expected` headings."""

    def __init__(self, text: str, expected: Collection[str], file: str | None = None) -> None:
        self.file = file
        self.problems: list[Problem] = []
        """Rows that were passed over, with the reason. Report these once the rows have been read."""
        self._text = text
        self.header_line, self._separator, headings = self._find_header({*map(column_key, expected)})
        self.headings = [heading.strip() for heading in headings]
        self.columns = [column_key(heading) for heading in headings]
        for index, column in enumerate(self.columns):
            if column and column in self.columns[:index]:
                cause = f"two columns are named {quoted(self.headings[index])}"
                raise InputError(Problem(cause, "Keep one.", file, self.header_line))

    def _find_header(self, expected: set[str]) -> tuple[int, str, list[str]]:
        best = 0, 0, ",", [""]
        for number, line in enumerate(islice(_lines(self._text), MAX_TITLE_LINES), 1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
                found = len(expected.intersection(map(column_key, cells)))
                if found > best[0]:
                    best = found, number, separator, cells
        if not best[0]:
            cause = "has no header row" if self._text.strip() else "is empty"
            raise InputError(
                Problem(cause, f"Expected columns such as {listed(sorted(expected))}.", self.file)
            )
        return best[1:]

    @property
    def lines(self) -> int:
        """About how many rows there are."""
        return self._text.count("\n") - self.header_line

    def date_order(self, columns: Collection[int]) -> times.DateOrder | None:
        """Whether these columns prove that their dates have the day or the month first."""
        if not times.YEAR_LAST.search(self._text, 0, 20_000):
            return None
        return times.date_order(cells[index] for _, cells in self.rows() for index in columns)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line, and its cells without the space around them: as many as the header has."""
        lines = islice(_lines(self._text), self.header_line, None)
        reader = csv.reader(chain(lines, [_END]), delimiter=self._separator, skipinitialspace=True)
        width, line = len(self.columns), self.header_line + 1
        self.problems.clear()
        clean = _unguarded if "'" in self._text else str.strip
        try:
            for row in reader:
                if row and row[-1].endswith(_END):
                    if row == [_END]:
                        return
                    raise csv.Error("the file ends inside it")
                cells = list(map(clean, row))
                if line > MAX_ROWS + self.header_line:
                    raise InputError(Problem(f"has more rows than the limit of {MAX_ROWS:,}", file=self.file))
                if any(cells) and cells != self.headings and (len(cells) == width or self._mend(cells, line)):
                    yield line, cells
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            cause = f"this row cannot be read: {error}"
            raise InputError(Problem(cause, "Look for an unclosed quote.", self.file, line)) from None

    def _mend(self, cells: list[str], line: int) -> bool:
        """Some programs leave off the empty cells at the end of a row, and some add more."""
        width = len(self.columns)
        if cells[0].startswith("# " if len(cells) > 1 else "#"):
            return False
        if any(cells[width:]):
            cause = f"this row has {len(cells)} cells, and the header has {width}"
            remedy = f"Put quotes around a cell that holds {quoted(self._separator)}."
            self.problems.append(Problem(cause, remedy, self.file, line))
            return False
        cells[:] = cells[:width] + [""] * (width - len(cells))
        return True


def read_table(path: Path | str, expected: Collection[str]) -> Table:
    return Table(read_text(path, limit_bytes=MAX_TABLE_BYTES), expected, str(path))


def _lines(text: str) -> Iterator[str]:
    """One at a time, where `splitlines` would copy a large file and also split at form feeds."""
    return map(re.Match.group, re.finditer(r".*\n|.+", text))


def to_csv(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, which `Table` takes off again."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(guarded, headings))
    writer.writerows(map(guarded, row) for row in rows)
    return out.getvalue()


def guarded(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
