"""`tenure rehearse`: run a scenario in a simulated world."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tenure.cli._shared import DURATION, json_option, print_json, progress_bar

if TYPE_CHECKING:
    from tenure.model.scenario import Scenario
    from tenure.model.statement import Statement

POLICIES = ("contract", "static", "quota")
_DEFAULT = click.core.ParameterSource.DEFAULT


@click.command("rehearse")
@click.argument("path", metavar="SCENARIO", type=click.Path(path_type=Path))
@click.option(
    "--policy",
    type=click.Choice([*POLICIES, "all"]),
    default="contract",
    help="static: private clusters. quota: counts GPUs. all: sets those two beside contract, the default.",
)
@click.option(
    "--order", type=click.Choice(["fifo", "sjf"]), default="fifo", help="The static policy's order."
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Write report.html and evidence.zip here."
)
@click.option("--strict", is_flag=True, help="Exit 1 if any promise is broken.")
@click.option("--seed", type=int, help="Also fail hosts and GPUs at random, the same way for the same seed.")
@click.option(
    "--host-fails-every", type=DURATION, default="90d", show_default=True, help="On average, for each host."
)
@click.option(
    "--gpu-fails-every", type=DURATION, default="720d", show_default=True, help="On average, for each GPU."
)
@click.option("--repair", type=DURATION, default="2h", show_default=True, help="How long each failure lasts.")
@click.option("--vary", metavar="KEY=A,B,C", help="Rehearse once for each value of a key, and compare.")
@click.option(
    "--seeds", type=click.IntRange(1, 1000), help="With --vary: random faults from this many seeds."
)
@json_option
def command(path: Path, policy: str, out: Path | None, strict: bool, as_json: bool, **options: Any) -> None:
    """Rehearse a scenario: who gets which GPUs, which promises hold, and what each tenant pays.

    \b
    Examples:
      tenure rehearse scenario.yaml --out results
      tenure rehearse scenario.yaml --policy all
      tenure rehearse scenario.yaml --seed 1 --host-fails-every 7d --json
      tenure rehearse scenario.yaml --vary contract.classes.burst.preemption.notice=30s,2m,5m --seeds 5
    """
    from tenure.api import FailureRate, load
    from tenure.rehearsal.rehearse import fewer_collections

    source = click.get_current_context().get_parameter_source
    rates = [
        each for each in ("host_fails_every", "gpu_fails_every", "repair") if source(each) is not _DEFAULT
    ]
    if rates and options["seed"] is None and not options["seeds"]:
        raise click.UsageError(f"--{rates[0].replace('_', '-')} does nothing without --seed or --seeds.")
    rate = FailureRate(options["host_fails_every"], options["gpu_fails_every"], options["repair"])
    how = {"order": options["order"], "seed": options["seed"], "failures": rate}
    if options["vary"]:
        kept = _sweep(path, policy, out, as_json, options["vary"], options["seeds"], how)
    elif options["seeds"]:
        raise click.UsageError("--seeds goes with --vary. For one rehearsal, give --seed.")
    else:
        with fewer_collections():
            policies = POLICIES if policy == "all" else (policy,)
            statements = _rehearse(load(path), policies, how, out, path.name)
            _show(statements, out, as_json)
            kept = not statements[policies[0]].broken
            del statements
    if strict and not kept:
        raise click.exceptions.Exit(1)


def _cautions(scenario: "Scenario", how: dict[str, Any]) -> list[str]:
    """What a reader must know to make sense of the result. It goes to the terminal and into the report."""
    from tenure.engine.check import check
    from tenure.report.words import printable

    errors = check(scenario.pool, scenario.contract, scenario.start, failures=False).errors
    notes = [f"Warning: {each.message}" for each in errors]
    if how["seed"] is not None:
        notes.append(f"Random faults from seed {how['seed']}: {how['failures']}.")
    for note in notes:
        click.echo(printable(note), err=True)
    return notes


def _rehearse(
    scenario: "Scenario", policies: tuple[Any, ...], how: dict[str, Any], out: Path | None, title: str
) -> "dict[str, Statement]":
    from tenure.api import rehearse

    notes = _cautions(scenario, how)

    def options(policy: str) -> dict[str, Any]:
        return {**how, "order": "fifo"} if len(policies) > 1 and policy != "static" else how

    with progress_bar("Rehearsing", len(scenario.jobs) * len(policies)) as advance:
        first, *rest = policies
        others = {
            each: rehearse(scenario, each, on_arrivals=advance, keep_jobs=False, **options(each))
            for each in rest
        }
        if not out:
            return {first: rehearse(scenario, first, on_arrivals=advance, **options(first)), **others}
        from tenure.rehearsal.output import rehearse_into

        return {
            first: rehearse_into(
                out, scenario, first, others, title, notes, on_arrivals=advance, **options(first)
            ),
            **others,
        }


def _show(statements: "dict[str, Statement]", out: Path | None, as_json: bool) -> None:
    first = next(iter(statements.values()))
    if as_json:
        from tenure.accounting.document import scorecard_document, to_document

        beside = {"policies": {name: scorecard_document(each.scorecard) for name, each in statements.items()}}
        print_json(to_document(first) | (beside if len(statements) > 1 else {}))
        return
    from tenure.report.terminal import print_policies, print_statement

    if len(statements) > 1:
        print_policies(statements)
    else:
        print_statement(first)
    if out:
        click.echo(f"\nReport:   {out / 'report.html'}\nEvidence: {out / 'evidence.zip'}")


def _sweep(
    path: Path,
    policy: Any,
    out: Path | None,
    as_json: bool,
    vary: str,
    seeds: int | None,
    how: dict[str, Any],
) -> bool:
    from tenure.accounting.document import scorecard_document
    from tenure.formats.output import write_files
    from tenure.rehearsal.sweep import Sweep
    from tenure.report.sweep import print_sweep, sweep_html

    key, _, listed = vary.partition("=")
    values = [each.strip() for each in listed.split(",")]
    if not key.strip() or not all(values) or len(set(values)) < len(values):
        raise click.BadParameter(
            "give a key and different values, such as KEY=30s,2m,5m", param_hint="--vary"
        )
    if policy == "all":
        raise click.UsageError("--vary compares values under one policy, so --policy cannot be all.")
    first = how["seed"] or 1
    seeded = list(range(first, first + seeds)) if seeds else [how["seed"]]
    sweep = Sweep(path, key.strip(), values, seeded, policy, how["order"], how["failures"])
    with progress_bar("Rehearsing", len(values) * len(seeded) * 1000) as advance:
        results = sweep.run(lambda: advance(1000))
    if out:
        write_files(out, {"sweep.html": sweep_html(sweep.key, results, sweep.currency)})
    if as_json:
        rows = [
            {"value": v, "scorecards": list(map(scorecard_document, each))} for v, each in results.items()
        ]
        print_json({"provenance": "simulated", "key": sweep.key, "seeds": seeded, "values": rows})
    else:
        print_sweep(sweep.key, results, sweep.currency)
        if out:
            click.echo(f"\nPlot: {out / 'sweep.html'}")
    scores = [score for each in results.values() for score in each]
    return not any(s.start_promises.broken or s.placements.broken or s.notices.broken for s in scores)
