"""`tenure drill`: a scenario as real jobs on a real scheduler."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import click

from tenure.cli._shared import DURATION, Parsed, json_option, print_json

if TYPE_CHECKING:
    from tenure.drill.cleanup import Cleanup
    from tenure.drill.outcome import Outcome
    from tenure.drill.plan import Plan

STANDARD: Final = ("borrow", "topology", "notice", "failure", "one-account")
_FOLDER: Final = click.Path(file_okay=False, path_type=Path)
_STOPS: Final = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Drill(click.Command):
    """`drill SCENARIO` has no verb, and `drill clean` has one."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        if args[:1] == ["clean"]:
            return clean.make_context(f"{info_name} clean", args[1:], parent, **extra)
        return super().make_context(info_name, args, parent, **extra)


def _scale(ctx: click.Context, param: click.Parameter, text: str) -> Fraction:
    with suppress(ValueError, ZeroDivisionError):
        if len(text) < 20 and "e" not in text.lower() and 0 < (scale := Fraction(text)) <= 1:
            return scale
    raise click.BadParameter("give a number above 0 and up to 1, such as 0.1 or 1/60")


@click.command("drill", cls=_Drill)
@click.argument("path", metavar="SCENARIO", type=click.Path(path_type=Path))
@click.option(
    "--target",
    required=True,
    type=click.Choice(("slurm", "kubernetes", "tenure")),
    help="What schedules the pool.",
)
@click.option("--out", required=True, type=_FOLDER, help="For the journal, evidence.zip and report.html.")
@click.option(
    "--mapping",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The target's names for tenants and classes.",
)
@click.option(
    "--standard", type=click.Choice(STANDARD), help="Run this drill instead of SCENARIO's own jobs."
)
@click.option(
    "--repeat", type=click.IntRange(1, 1000), default=1, metavar="N", help="Run N trials, one after another."
)
@click.option(
    "--time-scale",
    "scale",
    default="1",
    metavar="FACTOR",
    callback=_scale,
    help="Shorten the jobs, as by 0.1 or 1/60.",
)
@click.option(
    "--budget",
    type=Parsed("amount", "values", "parse_money"),
    help="Stop before this is spent, at the contract's prices.",
)
@click.option(
    "--deadline",
    type=DURATION,
    help="Stop after this long. Default: three times the rehearsal, and 5m, a trial.",
)
@click.option("--emulated", is_flag=True, help="The GPUs are not real, whatever the probe finds.")
@click.option("--dry-run", is_flag=True, help="Try the mapping and print the plan, and submit nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
def command(
    path: Path, target: str, out: Path, mapping: Path | None, standard: str | None, **options: Any
) -> None:
    """Run a scenario as real jobs, and see which promises a scheduler keeps.

    It prints its plan and the most that it can cost, and asks. It touches only the jobs that it submits, and
    removes them when it ends or is interrupted. After a crash, `tenure drill clean DIR` does. Exits 1 if a
    promise was broken, the drill is partial, or something may be left behind.

    \b
    Examples:
      tenure drill terms.yaml --standard borrow --target slurm --mapping map.yaml --out out/slurm
      tenure drill scenario.yaml --target kubernetes --time-scale 1/60 --repeat 5 --budget 40 --out out/k8s
      tenure drill clean out/slurm
    """
    from tenure.drill import drill
    from tenure.drill.journal import refuse_unclean
    from tenure.report.audit import print_warnings
    from tenure.report.drill import print_plan

    as_json, dry_run, yes = (options.pop(name) for name in ("as_json", "dry_run", "yes"))
    plan, expected = _plan(path, target, mapping, standard, options)
    refuse_unclean(out)
    with drill.reach(plan, out) as reached:
        place, warnings = reached.place(), drill.preflight(plan, reached) + _too_short(plan, *expected)
        if dry_run and as_json:
            print_json(_plan_document(plan, place, *expected) | {"warnings": warnings})
            return
        print_plan(plan.scenario, _facts(plan, place, *expected), plan.untested, stderr=as_json)
        print_warnings(warnings)
        if dry_run:
            return
        if not yes:
            _ask()
        began = time.monotonic()
        with _interruptible(out) as stop:
            result = drill.run_drill(plan, reached, out, stop, lambda news: _say(news, began))
    _show(*result, out, as_json=as_json)
    if not result[0].passed or result[1].left:
        raise click.exceptions.Exit(1)


@click.command("clean")
@click.argument("out", metavar="DIR", type=_FOLDER)
@click.option(
    "--wait", type=DURATION, default="3m", show_default=True, help="How long the jobs may take to go."
)
@json_option
def clean(out: Path, wait: int, as_json: bool) -> None:
    """Remove what a drill that died left behind, and write its partial packet.

    DIR is the drill's --out. Only what its journal names is touched. Exits 1 if something may be left.

    \b
    Examples:
      tenure drill clean out/slurm
    """
    from tenure.drill import drill
    from tenure.report.verdicts import partial
    from tenure.report.words import printable

    outcome, cleanup = drill.clean(out, wait / 1000)
    if as_json:
        print_json({"removed": cleanup.removed, "left": cleanup.left, "partial": outcome.statement.partial})
    else:
        _show_cleanup(cleanup, out)
        if outcome.statement.partial:
            click.echo(printable(partial(outcome.statement.partial)))
    if cleanup.left:
        raise click.exceptions.Exit(1)


def _plan(
    path: Path, target: str, file: Path | None, name: str | None, options: dict[str, Any]
) -> "tuple[Plan, tuple[int, Decimal | None]]":
    """With how long its rehearsal takes, and what that is billed."""
    from msgspec.structs import replace

    from tenure.drill.mapping import load_mapping
    from tenure.drill.outcome import rehearsal_of
    from tenure.drill.plan import make_plan
    from tenure.drill.standard import assumed, standard
    from tenure.formats.scenario import load_scenario

    if name and options["scale"] != 1:
        raise click.UsageError("A standard drill is as short as its terms allow: leave out --time-scale.")
    scenario = load_scenario(path)
    mapping = load_mapping(file, target, scenario.contract)
    taken = assumed(name, scenario) if name else []
    if name:
        scenario = standard(name, scenario, fault=bool(mapping.host_down))
    plan = make_plan(scenario, mapping, title=f"{path.name}, {name} drill" if name else path.name, **options)
    plan, one = replace(plan, untested=(*taken, *plan.untested)), rehearsal_of(plan)
    return plan, (
        (one.end - one.start) * plan.repeat,
        one.scorecard.billed and one.scorecard.billed * plan.repeat,
    )


def _too_short(plan: "Plan", length: int, billed: Decimal | None) -> list[str]:
    from tenure.drill.plan import STOPPING

    poor = plan.budget is not None and Fraction(plan.budget - (billed or 0)) <= plan.full_rate() * STOPPING
    limits = {"--deadline": plan.deadline <= length, "--budget": poor}
    return [
        f"Even as rehearsed, the drill would stop at its {name} and be partial."
        for name, short in limits.items()
        if short
    ]


def _facts(plan: "Plan", place: str, length: int, billed: Decimal | None) -> dict[str, str]:
    from tenure.report import words

    currency, limit = plan.scenario.contract.currency, "its deadline" if plan.budget is None else "its budget"
    return {
        "Target": place,
        "Submits": f"{words.count(len(plan.all_orders()), 'job')} in {words.count(plan.repeat, 'trial')}",
        "As rehearsed": f"{words.about(length)}, and {words.amount(billed, currency)} {currency}",
        "At most": f"{words.duration(plan.deadline)}, and {words.money(plan.most())} {currency} at the "
        f"contract's prices: it stops at {limit if plan.budget is None else f'{limit} or its deadline'}",
    }


def _plan_document(plan: "Plan", place: str, length: int, billed: Decimal | None) -> dict[str, object]:
    return {
        "target": place,
        "jobs": len(plan.all_orders()),
        "trials": plan.repeat,
        "currency": plan.scenario.contract.currency,
        "rehearsed": {"seconds": length / 1000, "cost": billed},
        "most": {"seconds": plan.deadline / 1000, "cost": plan.most()},
        "untested": plan.untested,
    }


def _ask() -> None:
    try:
        agreed = click.confirm("Submit these jobs?", err=True)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        raise click.UsageError("Nobody is there to ask. To go ahead without, give --yes.") from None
    if not agreed:
        raise click.Abort


def _say(news: str, began: float) -> None:
    from tenure.report.words import printable

    minutes, seconds = divmod(int(time.monotonic() - began), 60)
    # A terminal that has gone must not keep the drill from cleaning up.
    with suppress(OSError):
        click.echo(printable(f"{minutes:3}:{seconds:02}  {' '.join(news.split())}"), err=True)


@contextmanager
def _interruptible(out: Path) -> Iterator[threading.Event]:
    """The first signal stops the drill in good order. A second Ctrl-C gives that up."""
    stop = threading.Event()

    def on_signal(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            click.echo(f"\nJobs may be left. Run: tenure drill clean {out}", err=True)
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # From another thread, since the one that is interrupted may hold the event's lock.
        threading.Thread(target=stop.set).start()

    # Under nohup a hang-up is ignored, and stays so.
    wanted = (each for each in _STOPS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN)
    before = {each: signal.signal(each, on_signal) for each in wanted}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def _show(outcome: "Outcome", cleanup: "Cleanup", out: Path, *, as_json: bool) -> None:
    from tenure.report.audit import print_warnings
    from tenure.report.drill import print_drill

    if as_json:
        print_json(outcome.document() | {"left": cleanup.left})
    else:
        click.echo()
        print_drill(outcome.statement, outcome.beside, outcome.remarks.notes)
        _show_cleanup(cleanup, out)
    print_warnings(outcome.remarks.warnings)


def _show_cleanup(cleanup: "Cleanup", out: Path) -> None:
    from tenure.report.words import printable, some

    if cleanup.removed:
        click.echo(printable(f"Removed {some(cleanup.removed, 4)}."))
    if cleanup.left:
        click.echo(printable(f"Not known to be gone: {some(cleanup.left)}. Run: tenure drill clean {out}"))
    else:
        click.echo("The target shows nothing left of this drill.")
    click.echo(f"Wrote {out / 'report.html'}\nWrote {out / 'evidence.zip'}")
