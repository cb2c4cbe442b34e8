import gzip

import pytest

from tenure.formats.text import read_text
from tenure.model.errors import InputError
from tenure.model.time import MINUTE, format_instant

CLEAN = """\
name,tenant,class,at,gpus,runtime,checkpoint.every,require.Zone
zoë,a,c,2026-01-02T09:30:00Z,8+6,90m,30m,eu
second,b,c,2026-01-25T10:00:00Z,8+6,1h,30m,eu
third,a,c,,1,1h,,
"""
SAVED = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("90m", "1,5h"),
    "spaces": CLEAN.replace(",", " , "),
    "title and empty rows": "Jobs, by name\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "header case": CLEAN.replace("name,tenant", "Name,TENANT").replace(
        "checkpoint.every", "Checkpoint Every"
    ),
    "short and long rows": CLEAN.replace("1h,,", "1h").replace("eu\n", "eu,,\n"),
    "notes": CLEAN.replace("Zone\n", "Zone,Notes\n").replace("eu\n", 'eu,"one,\ntwo"\n'),
    "header again": CLEAN.replace("third", CLEAN.splitlines()[0] + "\nthird"),
    "decomposed accent": CLEAN.replace("ë", "e\u0308"),
    "day first": CLEAN.replace("2026-01-02T", "02/01/2026 ").replace("2026-01-25T", "25/01/2026 "),
    "month first": CLEAN.replace("2026-01-02T", "1/2/2026 ").replace("2026-01-25T", "1/25/2026 "),
}
HEAD = "name,tenant,class,at,gpus,runtime\nfirst,a,c,0s,1,1h\n"


@pytest.fixture
def table(tmp_path):
    def table(content):
        (tmp_path / "jobs.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return "jobs.csv"

    return table


def test_a_table_means_what_the_same_keys_mean_in_yaml(load, table):
    inline = """[
      &z {name: zoë, tenant: a, class: c, at: 2026-01-02T09:30:00Z, gpus: [8, 6], runtime: 90m,
          checkpoint: {every: 30m}, require: {Zone: eu}},
      {<<: *z, name: second, tenant: b, at: 2026-01-25T10:00:00Z, runtime: 1h},
      {name: third, tenant: a, class: c, gpus: 1, runtime: 1h}]"""
    jobs = load(jobs=table(CLEAN)).jobs
    assert jobs == load(jobs=inline).jobs
    assert (format_instant(jobs[1].at), jobs[1].job.tenant) == ("2026-01-25T10:00:00Z", "b")


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_the_jobs_are_the_same(load, table, way):
    assert load(jobs=table(SAVED[way])).jobs == load(jobs=table(CLEAN)).jobs


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "first,a,c,0s,1,1h\n", ":3: there is already a job named 'first', on line 2"),
        (HEAD + "x,z,c,0s,1,1h\n", ":3: there is no tenant named 'z'"),
        (HEAD + "x,a,c,0s,1,3600\n", ":3: runtime: '3600' has no unit"),
        (HEAD + "x,a,c,0s,1,\n", ":3: a job lacks runtime"),
        (HEAD + "x,a,c,03/04/2026,1,1h\n", ":3: at: '03/04/2026' could have the day or the month first"),
        (HEAD + "x,a,c,2020-01-01,1,1h\n", ":3: at: 2020-01-01T00:00:00Z is before the start"),
        (HEAD + "x,a,c,0s,1,1,5h\n", ":3: this row has 7 cells"),
        (HEAD + '"x,a,c,0s,1,1h\ny,a,c,0s,1,1h\n', ":3: this row cannot be read"),
        (HEAD.replace("runtime", "runtme"), ":1: a job has no key 'runtme'. Did you mean 'runtime'?"),
        (HEAD.replace(",at,", ",Name,"), ":1: two columns are named 'Name'"),
        ("name,tenant\nx,a\n", ":1: the header lacks class, gpus, runtime"),
        ((HEAD + "zoë,a,c,0s,1,1h\n").encode("cp1252"), ":3: is not UTF-8"),
        (b"PK\x03\x04", ": is a workbook"),
        (gzip.compress(HEAD.encode(), mtime=0)[:-9], ": the gzip file is damaged"),
        ("", ": is empty"),
    ],
)
def test_a_mistake_names_its_line(mistakes, table, content, message):
    (found,) = mistakes(jobs=table(content))
    assert f"jobs.csv{message}" in found


def test_a_mistake_in_every_row_is_shown_ten_times_and_then_counted(mistakes, table):
    found = mistakes(jobs=table(HEAD + "".join(f"j{n},a,c,0s,1,{n}\n" for n in range(1, 301))))
    assert len(found) == 11
    assert ":13: 290 more mistakes like the last" in found[-1]


def test_an_override_reaches_every_row(load, mistakes, table):
    jobs = load(jobs=table(CLEAN), overrides={"jobs.checkpoint.every": "10m", "jobs.runtime": "1m"}).jobs
    assert {(each.application.checkpoint.every, each.application.runtime) for each in jobs} == {
        (10 * MINUTE, MINUTE)
    }
    (found,) = mistakes(jobs="jobs.csv", overrides={"jobs.checkpoint.evry": "10m"})
    assert "Did you mean 'checkpoint.every'?" in found


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_counts_what_a_file_holds(tmp_path, pack):
    (tmp_path / "big").write_bytes(pack(b"x" * (2 << 20)))
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        read_text(tmp_path / "big", limit_bytes=1 << 20)
