"""Which lines of shell would reach something that a test did not start."""

import re

from tests.docs.pages import commands

_ELSEWHERE = re.compile(
    r"tenure (ungate|drill clean)\b|--(kube|slurm|database|oidc)|--target (?!tenure)"
    r"|--listen (?!127\.0\.0\.1:0\b)"
)
_HARMLESS = {"tenure", "curl", "make", "cat", "cd", "cp", "echo", "export", "grep", "mkdir", "sed", "umask"}
_SHELL = {".", "!", "while", "do", "done", "eval", "kill", "unset"}


def reaches_out(line, started):
    """A program that is not known here counts as one that does."""
    urls = re.findall(r"\w+://[^/\s\"']*", line)
    programs = {words[0] for words in commands(line)}
    return bool(
        _ELSEWHERE.search(line)
        or set(urls).difference(started)
        or programs - _HARMLESS - _SHELL
        or ("curl" in programs and not urls)
    )
