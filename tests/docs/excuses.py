"""The examples that no test here runs, by a pattern that finds them, and why. They are still parsed."""

import re

EXCUSES = {
    r"^(kubectl|helm) |\bkubectl (apply|-n) |--kube(rnetes|config)|--target kubernetes": "needs a cluster",
    r"\b(sacct|scontrol) |--target slurm|^tenure drill clean": "needs Slurm",
    r"^tenure serve( contract\.yaml)?$|^tenure agent (?!.*--emulator)": "needs real GPUs",
    r"^tenure serve .*--oidc-issuer": "needs real GPUs and an identity provider",
    r"^tenure serve .*--listen 0\.0\.0\.0": "needs real GPUs, and listens beyond loopback",
    r"^(pip|docker) ": "needs the network",
    r"^make (test|bench)|^python benchmarks/": "takes minutes",
    r"^make serve": "takes the default port; tests/cli/test_serve.py runs its recipe on a free one",
    r"\$TENURE_PROGRESS_URL": "runs in a pod; tests/server/test_cluster_tokens.py runs it",
    r"^\$EDITOR ": "needs a person",
    r"hold\.wait\(\)": "is an outline: it waits for a move that it leaves to the reader",
}


def is_excused(example):
    return any(re.search(pattern, example) for pattern in EXCUSES)
