import json

import pytest

from tests.rehearsal.scenes import OVERFLOWS, fabric, owns, text


def at(clock):
    return f"2026-01-01T{clock}:00Z"


@pytest.fixture
def ask(tenure, tmp_path):
    def ask(words, jobs="", **site):
        kind, tenant, terms, *options = words.split()
        (tmp_path / "s.yaml").write_text(text(jobs, **site))
        return tenure(
            "quote", kind, tmp_path / "s.yaml", "--tenant", tenant, "--class", terms, "--gpus", 8, *options
        )

    return ask


@pytest.fixture
def quote(ask):
    def quote(words, jobs="", **site):
        result, plain = ask(f"{words} --json", jobs, **site), ask(words, jobs, **site)
        document = json.loads(result.stdout)
        assert result.exit_code == plain.exit_code == (not document["offered"])
        return document

    return quote


def test_a_due_job_is_promised_its_deadline_and_costs_nothing_more(quote):
    got = quote("job a reserved --at 10m", "b1 b burst", a=owns())
    assert got["start"] == {
        "kind": "promise",
        "promised": at("00:15"),
        "estimate": at("00:12"),
        "within_s": 300,
    }
    assert (got["reservation"], got["interruption"], got["cost"]["worst"]) == ("a-1", None, "0.00")


def test_a_job_that_must_wait_its_turn_gets_an_estimate_and_no_promise(quote):
    got = quote("job a reserved --at 10m", "a1 a reserved limit: 2h", a=owns())
    assert (got["start"]["kind"], got["start"]["estimate"]) == ("estimate", at("02:00"))
    assert got["reason"]["reason"] == "reservation_full"


def test_without_limits_there_is_no_estimate(quote):
    got = quote("job a fixed --at 10m", "held b fixed")
    assert (got["offered"], got["start"]["kind"], "held" in got["reason"]["found"]) == (True, None, True)


def test_an_estimate_knows_nothing_of_later_jobs_or_faults(quote):
    got = quote(
        "job a fixed --at 10m",
        "held b fixed limit: 1h \n later b high at: 20m",
        faults="kind: host_down, host: h1, at: 30m",
    )
    assert got["start"]["estimate"] == at("01:00")


def test_an_estimate_counts_a_move(quote):
    assert quote("job a fixed --gpus 1 --require at=h2", **fabric())["start"]["estimate"] == at("00:02")


def test_a_best_effort_job_on_an_idle_pool_is_not_told_of_a_promise(quote):
    assert quote("job b burst")["start"]["kind"] == "estimate"


def test_a_borrower_is_told_who_may_interrupt_it_and_that_its_cost_has_no_bound(quote):
    got = quote("job b burst --runtime 2h", a=owns())
    assert (got["interruption"]["notice_s"], got["interruption"]["lost_work"]) == (120, "billed")
    assert {"class high", "a reservation's owner"} <= set(got["interruption"]["by"])
    assert (got["cost"]["best"], got["cost"]["worst"]) == ("19.20", None)


def test_a_run_that_cannot_be_preempted_costs_at_worst_its_limit(quote):
    cost = quote("job b fixed --runtime 1h --limit 3h")["cost"]
    assert (cost["best"], cost["worst"]) == ("24.00", "72.00")


def test_the_best_cost_is_never_above_the_worst(quote):
    cost = quote("job b fixed --runtime 3h --limit 1h")["cost"]
    assert (cost["best"], cost["worst"]) == ("24.00", "24.00")


def test_a_job_that_would_outlast_its_window_is_told_what_overflow_costs(quote):
    got = quote("job a reserved --runtime 3h --limit 3h", a=owns("until: 1h"), reserved=OVERFLOWS)
    assert (got["closes"], got["cost"]["best"]) == (at("01:00"), "19.20")
    assert got["cost"]["worst"] != "0.00"


def test_an_overflow_job_is_quoted_on_the_terms_of_both_classes(quote):
    got = quote(
        "job a reserved --workers 2 --runtime 1h",
        hosts=['name: "h[1-2]", topology: {rack: r1}, network: ib'],
        a=owns(),
        reserved=f"{OVERFLOWS}, topology: {{within: rack}}",
        burst="topology: {network: ib}",
    )
    assert (got["class"], got["topology"]) == ("burst", {"within": ["rack"], "networks": ["ib"]})
    assert got["cost"]["best"] == "19.20"


def test_a_job_that_would_be_refused_is_not_offered(quote):
    got = quote("job a prompt --at 10m", "held b fixed")
    assert (got["offered"], got["reason"]["reason"]) == (False, "promise_impossible")


def test_a_reservation_that_fits_is_priced_for_its_whole_window(quote):
    got = quote(
        "reservation b reserved --from 1h --until 4h",
        hosts=2,
        a=owns(),
        reserved="sharing: {lend_credit: 0.50}",
    )
    assert (got["start"]["promised"], got["cost"]["best"], got["cost"]["worst"]) == (
        at("01:00"),
        "36.00",
        "48.00",
    )


def test_a_reservation_that_does_not_fit_is_given_the_earliest_window_that_does(quote):
    got = quote(
        "reservation b reserved --until 2h",
        a=owns("until: 1h", "from: 2h, until: 3h"),
        pool="maintenance: [{hosts: [h1], from: 4h, until: 5h}]",
    )
    assert (got["offered"], got["earliest"]) == (False, {"from": at("05:00"), "until": at("07:00")})


def test_a_reservation_that_can_never_fit_is_given_no_window(quote):
    got = quote("reservation b reserved --blocks 2 --until 2h", a=owns())
    assert (got["offered"], got["earliest"]) == (False, None)


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("job nobody burst", "--tenant"),
        ("job a gold", "--class"),
        ("job a burst --data secret", "--data"),
        ("job a burst --gpus 0", "--gpus"),
        ("job a burst --require eu", "--require"),
        ("job a burst --slice half", "--slice"),
        ("job a burst --at 2025-01-01", "--at"),
        ("job a burst --limit 90", "--limit"),
        ("job a burst --limit 0s", "--limit"),
        ("job a burst --memory 512", "--memory"),
        ("reservation a reserved --from 2h --until 1h", "--until"),
    ],
)
def test_a_bad_option_exits_2_and_is_named(ask, words, says):
    result = ask(words)
    assert (result.exit_code, says in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "site", "says"),
    [("--model H10", {}, "H10"), ("--from 20h", {"a": owns("blocks: 2")}, "a-1")],
    ids=["no such model", "already oversold"],
)
def test_a_reservation_that_is_not_offered_is_told_the_real_cause(quote, options, site, says):
    assert says in str(quote(f"reservation b reserved {options}", **site)["reason"])
