"""Importing PyTorch takes seconds, so each job holds many cases."""

import json
import os

import pytest
from conftest import EXAMPLES

MOCK = EXAMPLES.parents[1] / "build/test/gpu/mock"
IS_LONG = bool(os.environ.get("TEST_LONG"))


def test_back_end_beside_gloo(launch):
    done = launch(4, "backend.py", GLOO_SOCKET_IFNAME="lo")
    assert done.stdout == "ok\n" * 3


@pytest.mark.skipif(not (MOCK / "libcuda.so.1").exists(), reason="needs the build's mock driver")
def test_stream_ordered_calls(launch):
    assert launch(2, "stream.py", LD_LIBRARY_PATH=str(MOCK)).stdout == "ok\n"


def test_spares_reach_the_undisturbed_weights(launch):
    if IS_LONG:
        kills, options = 20, {"spares": 1, "fallback": "respawn"}
    else:
        kills, options = 3, {"spares": 3}
    request = json.dumps({"kills": kills, "has_reference": True, **options})
    regrow = {"BULKHEAD_REGROW": str(int(IS_LONG))}
    done = launch(4 + options["spares"], "training.py", request, **regrow)
    assert done.stderr.count("killed by SIGALRM") == kills, done.stderr
    undisturbed, disturbed = map(json.loads, done.stdout.splitlines())
    assert disturbed == undisturbed


def test_shrinks_stops_and_resumes(launch):
    options = {"checkpoint_dir": "checkpoints", "save_every": 25, "is_plain": True}
    first = launch(4, "training.py", json.dumps({**options, "kills": 2, "stop_at": 100}))
    stopped = json.loads(first.stdout)
    assert (stopped["size"], stopped["last_step"]) == (2, 100)
    resumed = json.loads(launch(1, "training.py", json.dumps(options)).stdout)
    assert (resumed["first_step"], resumed["last_step"]) == (101, 119)
    assert resumed["loss"] < 0.25 * resumed["first_loss"]
    # Rightly averaged gradients do not depend on the number of ranks.
    assert max(stopped["deviation"], resumed["deviation"]) < 1e-9


@pytest.mark.skipif(not IS_LONG, reason="needs TEST_LONG=1")
def test_example(launch):
    accuracy = launch(2, EXAMPLES / "train.py").stdout.split(",")[0]
    assert float(accuracy.split()[1]) > 0.9
    done = launch(3, EXAMPLES / "train.py", "--kill", "0@100", "--spares", 1)
    assert done.stdout == f"{accuracy}, on 2 ranks after 1 repairs\n"
