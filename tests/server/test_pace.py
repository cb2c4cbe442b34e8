from tenure.server.pace import Pace


def test_pods_are_slowed_as_they_multiply_and_not_once_the_others_have_gone():
    now = 0
    pace = Pace(lambda: now)
    assert {pace.after("eager") for _ in range(5000)} == {5}
    paces = [pace.after(str(pod)) for pod in range(20_000)]
    assert (paces[8000], paces[-1]) == (80, 120)
    now = 600
    assert pace.after("eager") == 5
