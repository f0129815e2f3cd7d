#!/usr/bin/env python3
"""Queries neither find fault with a healthy job nor disturb one, whenever they come."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

from fixture import Fixture, main

RANKS = 4


class Stress(Fixture):
    def test_churn_is_no_finding(self) -> None:
        job = self.start_running("churn", RANKS)
        with ThreadPoolExecutor(4 * RANKS) as pool:
            reports = list(pool.map(lambda query: self.ask(query % RANKS), range(1000)))
        self.assertEqual([report for report in reports if report["findings"]], [])
        seen = {comm["id"] for report in reports for comm in report["communicators"]}
        self.assertGreater(len(seen), 10, "the job did not churn")
        self.finish(job)

    def test_queries_from_start_to_end(self) -> None:
        job = self.start("attrition", 6)

        def query_repeatedly(rank: int) -> int:
            answers = 0
            while job.poll() is None:
                # The rank may not listen yet or any more, or end in mid-answer.
                with contextlib.suppress(OSError, StopIteration, json.JSONDecodeError):
                    kinds = {finding["kind"] for finding in self.ask(rank)["findings"]}
                    self.assertLessEqual(kinds, {"dead", "straggler"})
                    answers += 1
                time.sleep(0.001)
            return answers

        with ThreadPoolExecutor(6) as pool:
            self.assertGreater(sum(pool.map(query_repeatedly, range(6))), 0)
        errors = self.finish(job)
        self.assertEqual(errors.count("was killed by SIGKILL"), 4, errors)
        self.assertEqual(len(errors.splitlines()), 4, errors)


if __name__ == "__main__":
    main()
