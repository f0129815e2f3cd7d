import signal

import pytest


@pytest.mark.parametrize("policy, ranks", [("shrink", 4), ("spares", 6), ("respawn", 4)])
def test_every_kind_of_state_is_restored(launch, policy, ranks):
    done = launch(ranks, "team.py", "restored", policy)
    assert done.stdout == "ok\n" * (2 if policy == "shrink" else 4)
    assert done.stderr.count("killed by SIGKILL") == 2


def test_attempts_and_bad_input(launch):
    assert launch(3, "team.py", "interface").stdout == "ok\n" * 3


def test_replacements_skip_loops_that_ended_early(launch):
    assert launch(4, "team.py", "early_end").stdout == "[[14, 13], [14, 13]] 2\n" * 2


def test_refuses_what_a_replacement_could_not_follow(launch):
    assert launch(1, "team.py", "misuse").stdout == "ok\n"


def test_final_errors(launch):
    assert launch(3, "team.py", "final").stdout == "ok\n" * 2


def test_exit_ends_the_team(launch):
    assert launch(2, "team.py", "leave", status=3).stdout == "released\n"


def test_stops_and_resumes_on_fewer_ranks(launch):
    assert launch(3, "team.py", "durable", int(signal.SIGUSR1)).stdout == "0 to 7\n" * 3
    assert launch(2, "team.py", "durable", 0).stdout == "8 to 19\n" * 2
