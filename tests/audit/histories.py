"""Small Slurm histories, written by hand. Times are seconds from the start of 2026."""

import json

EPOCH = 1_767_225_600
HEADER = "JobID|Account|QOS|State|Submit|Eligible|Start|End|NodeList|ReqTRES|AllocTRES"

CONTRACT = """
classes:
  reserved:
    start: {within: 30s}
    topology: any
    preemption: never
    billing: {price: "3600"}
    sharing: {overflow: burst}
  burst:
    start: best-effort
    topology: any
    preemption: {notice: 20s}
    billing: {price: "360"}
tenants:
  a: {reservations: [{class: reserved, gpus: 8}]}
  b: {}
"""


def stamp(seconds):
    return "Unknown" if seconds is None else str(EPOCH + seconds)


def row(job, state, submit, start, end, account="b", qos="burst", gpus=8, nodes="n1", gpu="gpu", **more):
    times = [stamp(each) for each in (submit, more.get("eligible", submit), start, end)]
    tres = f"cpu=1,gres/{gpu}={gpus},node=1"
    where = ["None assigned", tres, ""] if start is None else [nodes, tres, tres]
    return "|".join([str(job), account, qos, state, *times, *where])


def said(job, at, event, **more):
    return json.dumps({"t": EPOCH + at, "job": job, "event": event, **more})


def seconds(document, kind="held"):
    return document["scorecard"]["gpu_seconds"][kind]


def jobs(document):
    return {job["name"]: job for job in document["jobs"]}
