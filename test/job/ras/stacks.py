#!/usr/bin/env python3
"""`bulkhead stacks`, and the code that `bulkhead status` names."""

import json
from pathlib import Path

from fixture import Fixture, eventually, main

SOURCE = Path(__file__).with_name("places.c").read_text().splitlines()


def at(comment: str) -> str:
    line = next(number for number, text in enumerate(SOURCE, 1) if f"/* {comment} */" in text)
    return f"(places.c:{line})"


PLACES = [
    f"MPI_Barrier, from meet {at('waits')}, from main",
    f"rank 1: relax {at('computes')}, from converge {at('inlines')}, from main",
    f", from idle {at('sleeps')}, from main",
]


class Stacks(Fixture):
    def output(self, *arguments: str) -> str:
        return self.command(*arguments).stdout

    def test_places_are_named_and_no_rank_is_harmed(self) -> None:
        stop = self.directory / "stop"
        job = self.start(str(stop), 6)
        report = eventually(
            lambda: self.output("status", "--stalled-after", "10ms"),
            lambda text: all(place in text for place in PLACES) and "(0, 4-5): MPI" in text,
        )
        self.assertLess(report.index(PLACES[1]), report.index(PLACES[0]), "the blamed come first")
        stack = self.status("--stalled-after", "10ms")["processes"][4]["stack"]
        self.assertEqual([frame["function"] for frame in stack[1:]], ["meet", "main"])

        tree = self.output("stacks")
        self.assertRegex(tree, r"^main \(places.c:\d+\)  \[3 ranks \(0, 4-5\)\]\n  meet .*\n    MPI_Barrier\n")
        self.assertIn(f"\n  converge {at('inlines')}\n", tree)
        self.assertRegex(self.output("stacks", "-f", "folded"), r";meet [^;]*;MPI_Barrier 3\n")
        self.assertIn("_start", self.output("stacks", "--verbose", "--rank", "0"))
        roots = json.loads(self.output("stacks", "--format", "json"))["roots"]
        self.assertEqual([root["ranks"] for root in roots], [[0, 4, 5], [1], [2], [3]])
        for _ in range(3):
            self.assertIn("allocate", self.output("stacks", "--rank", "3"))
        self.assertEqual(self.command("stacks", "--rank", "6").returncode, 2)
        stop.touch()
        self.finish(job)

    def test_frozen_rank_is_named(self) -> None:
        self.start(str(self.directory / "stop"), 3)
        self.freeze(self.pids()[1])
        result = eventually(
            lambda: self.command("stacks", "--timeout", "1s"),
            lambda result: "rank 1 gave no stack" in result.stderr and "idle" in result.stdout,
        )
        self.assertEqual(result.returncode, 1)


if __name__ == "__main__":
    main()
