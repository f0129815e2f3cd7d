#!/usr/bin/env python3
"""Benchmark: how long `bulkhead status` takes on 64 ranks, and `bulkhead stacks` on 256."""

import statistics
import time

from fixture import Fixture, main

RANKS = 64
QUERIES = 31


class Report(Fixture):
    def measure(self, scenario: str, label: str) -> None:
        self.start(scenario, RANKS)
        first = self.await_running()["collection"]["seconds"]
        times = []
        for _ in range(QUERIES):
            time.sleep(0.1)
            began = time.perf_counter()
            self.assertIn(self.command("status").returncode, (0, 1))
            times.append(1000 * (time.perf_counter() - began))
        print(
            f"{RANKS} ranks, {label}: median {statistics.median(times):.1f} ms, "
            f"worst {max(times):.1f} ms; the first collection {1000 * first:.1f} ms"
        )

    def test_stacks(self) -> None:
        self.start("deadlock", 256)
        self.await_findings([("deadlock", [1, 2, 3])])
        times = []
        for _ in range(7):
            time.sleep(0.5)
            began = time.perf_counter()
            self.assertEqual(self.command("stacks").returncode, 0)
            times.append(time.perf_counter() - began)
        print(f"stacks of 256 ranks: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")

    def test_hung(self) -> None:
        self.measure("deadlock", "deadlocked")

    def test_busy(self) -> None:
        self.measure("churn", "all busy")


if __name__ == "__main__":
    main()
