import pytest

from tenure.drivers.gauges import Work


def test_work_keeps_the_last_of_each_number():
    lines = (
        b'{"event": "start", "total": 10}\n{"event": "progress", "done": 1}\n{"event": "unit", "done": "2.5"}'
    )
    assert Work().after(lines) == Work(2.5, 10)


@pytest.mark.parametrize(
    "line",
    [
        b'ne": 7}',
        b'{"event": "progress", "done": -1}',
        b'{"event": "progress", "done": "nan"}',
        b'{"event": "progress", "done": 7, "v": 2}',
        b'{"event": "\xff", "done": 7}',
        b'{"done": 7}',
        b'{"event": "progress", "more": ' + b"[" * 8000,
    ],
    ids=range(7),
)
def test_a_line_that_is_no_report_changes_nothing(line):
    assert Work(1, 2).after(line) == Work(1, 2)
