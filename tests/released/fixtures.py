"""What each released format stored. Never make these files again: a new format gets a folder of its own."""

from pathlib import Path

FORMAT_1 = Path(__file__).with_name("format-1")


def lost(then, now, path=""):
    """Where `now` differs from `then`, other than by having more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        absent = object()
        return [each for key in then for each in lost(then[key], now.get(key, absent), f"{path}/{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [each for index, old in enumerate(then) for each in lost(old, now[index], f"{path}/{index}")]
    return [] if then == now else [path]
