import pytest

from tenure.formats.scenario import parse_scenario
from tenure.model.errors import InputError

_PARTS = {
    "pool": '{hosts: [{name: "h[1-2]", gpus: 8, model: H100, topology: {rack: r1}}]}',
    "contract": "{classes: {c: CLASS}, tenants: {a: {}, b: {}}}",
}
_CLASS = "{start: best-effort, topology: any, preemption: never, billing: {price: 1}}"


@pytest.fixture
def load(tmp_path):
    """Loads a small scenario with some parts replaced, one a line. CLASS stands for a whole class."""

    def load(*, draft=False, overrides=None, **parts):
        text = "".join(f"{key}: {value}\n" for key, value in (_PARTS | parts).items()).replace(
            "CLASS", _CLASS
        )
        return parse_scenario(text, tmp_path, file="s.yaml", draft=draft, overrides=overrides)

    return load


@pytest.fixture
def mistakes(load):
    """The messages for a scenario that must not load."""

    def mistakes(**parts):
        with pytest.raises(InputError) as caught:
            load(**parts)
        return [str(problem) for problem in caught.value.problems]

    return mistakes
