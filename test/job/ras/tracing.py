#!/usr/bin/env python3
"""`bulkhead trace`."""

import re
import time

from fixture import Fixture, main


class Trace(Fixture):
    def ranks_in(self, output: str) -> set[int]:
        """Also checks that every line is a record, and that they are in order of time."""
        records = re.findall(r"^rank (\d+) \[(\d+)\.(\d{6}) tid \d+\] \w+: .+$", output, re.M)
        self.assertEqual(len(records), output.count("\n"), output)
        times = [int(seconds + microseconds) for _, seconds, microseconds in records]
        self.assertEqual(times, sorted(times))
        return {int(rank) for rank, _, _ in records}

    def test_records_are_merged(self) -> None:
        job = self.start_running("idle", 4)
        name = self.status()["job"]["id"]
        for arguments, ranks in ((), {0, 1, 2, 3}), ((name, "--rank", "2"), {2}):
            result = self.command("trace", *arguments)
            self.assertEqual((result.returncode, result.stderr), (0, ""))
            self.assertEqual(self.ranks_in(result.stdout), ranks)
        result = self.command("trace", "--rank", "4")
        self.assertEqual(result.returncode, 2)
        self.assertIn("no running rank 4 on this node", result.stderr)
        self.finish(job)

    def test_frozen_ranks_share_one_timeout(self) -> None:
        """The ranks that answer are blocked in MPI."""
        self.start("deadlock", 6)
        pids = self.pids()
        frozen = [0, 1, 3, 4]
        for rank in frozen:
            self.freeze(pids[rank])
        began = time.monotonic()
        result = self.command("trace", "--timeout", "3s")
        self.assertLess(time.monotonic() - began, 3 * (len(frozen) - 1))
        self.assertEqual(result.returncode, 1)
        self.assertEqual(self.ranks_in(result.stdout), {2, 5})
        named = re.findall(r"rank (\d+) did not send its trace: it may be frozen", result.stderr)
        self.assertEqual(list(map(int, named)), frozen)
        result = self.command("trace", "--rank", "0", "--timeout", "100ms")
        self.assertEqual((result.returncode, result.stdout), (2, ""))

    def test_bad_arguments(self) -> None:
        for arguments, message in (
            ((), "no job of yours is running"),
            (("--rank", "-1"), "--rank -1 is not a rank"),
            (("--rank", "2x"), "--rank 2x is not a rank"),
            (("--rank", "4294967296"), "is not a rank"),
            (("--port", "1"), "--port is not an option of trace"),
            (("--format", "json"), "--format is not an option of trace"),
        ):
            result = self.command("trace", *arguments)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)


if __name__ == "__main__":
    main()
