from socp_margin.conic.retrying import retry


def never(outcome):
    return False


def test_no_attempt_runs_after_one_is_accepted():
    attempts = iter([9, 2, 4])
    assert retry(attempts, accept=lambda n: n % 2 == 0, merit=abs) == 2
    assert list(attempts) == [4]


def test_the_earliest_of_the_best_is_kept_if_none_is_accepted():
    assert retry([1, -5, 5, 2], accept=never, merit=abs) == -5


def test_without_a_merit_the_last_is_kept():
    assert retry([1, 5, 2], accept=never) == 2


def test_giving_up_keeps_the_best_so_far():
    attempts = iter([3, 0, 7])
    assert retry(attempts, accept=never, merit=abs, give_up=lambda n: n == 0) == 3
    assert list(attempts) == [7]
