#!/usr/bin/env python3
"""watch, report and jobs; the formats; mistakes; and the manual and completion."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

from fixture import BULKHEAD, APP, Json, Fixture, eventually, free_port, main, event_kinds

MANUAL = Path(__file__).parents[3] / "cli" / "manual"


class Events(Fixture):
    def test_watch_outlives_the_rank_it_began_with(self) -> None:
        job = self.start("recovery", 5)
        pids = self.pids()
        watch = self.spawn("watch", "--format", "json")
        events: list[Json] = []

        def await_event(kind: str, rank: int | None = None) -> None:
            assert watch.stdout is not None
            while not events or (events[-1]["kind"], events[-1].get("rank")) != (kind, rank):
                events.append(json.loads(watch.stdout.readline()))

        await_event("start")
        self.freeze(pids[0])
        await_event("unresponsive", 0)
        os.kill(pids[0], signal.SIGCONT)
        await_event("responsive", 0)
        for rank in range(3):
            os.kill(pids[rank], signal.SIGKILL)
            await_event("dead", rank)
        self.open_gate("recover")
        await_event("shrink")
        self.finish(job)
        await_event("finalize")
        self.assertEqual(watch.communicate(), ("", ""))
        self.assertEqual(watch.returncode, 0)
        expected = ["start", "dead", "dead", "dead", "revoke", "shrink", "finalize"]
        self.assertEqual(event_kinds(events), expected)

        timeline = self.timeline()
        self.assertEqual(timeline["outcome"], "finalized")
        self.assertLessEqual({e["id"] for e in events}, {e["id"] for e in timeline["events"]})
        self.assertEqual(timeline["events"][-1]["kind"], "exit")

    def test_a_prompt_recovery_is_recorded_in_order(self) -> None:
        self.finish(self.start("prompt-recovery", 4))
        events = [e for e in self.timeline()["events"] if e["kind"] in ("dead", "revoke", "shrink")]
        self.assertEqual(event_kinds(events), ["dead", "revoke", "shrink"])
        self.assertIn("solver", json.dumps(events[1]))

    def test_watch_says_when_the_job_is_lost(self) -> None:
        job = self.start_running("idle", 2)
        watch = self.spawn("watch")
        assert watch.stdout is not None
        self.assertIn(" start ", watch.stdout.readline())
        job.kill()
        self.assertRegex(watch.stdout.read(), r" lost .*\n$")
        self.assertEqual((watch.communicate()[1], watch.returncode), ("", 1))
        job.communicate()
        eventually(lambda: "exit" in event_kinds(self.timeline()["events"]))

    def test_distant_shrink_reaches_the_journal(self) -> None:
        job = self.start_running("distant-shrink")
        eventually(lambda: event_kinds(self.timeline()["events"]) == ["start", "shrink"])
        self.assertEqual(self.timeline()["outcome"], "running")
        self.assertIn("kept its 2 ranks in a shrink", self.command("report").stdout)
        self.finish(job)

    def test_a_loop_of_shrinks_is_flushed_seldom(self) -> None:
        """Each flush of a burst leaves a trace record. The usual delay would be 25 ms."""
        job = self.start_running("shrink-loop", 1)

        def latest_gaps() -> list[float]:
            flushes = re.findall(r"\[([\d.]+) tid \d+\] ras: burst", self.command("trace").stdout)
            times = [float(time) for time in flushes[-5:]]
            return [later - earlier for earlier, later in zip(times, times[1:])]

        eventually(latest_gaps, lambda gaps: len(gaps) == 4 and min(gaps) > 0.2)
        self.assertIn("shrink", event_kinds(self.timeline()["events"]))
        self.finish(job)

    def test_job_that_is_starting(self) -> None:
        script = 'while [ $PMIX_RANK = 1 -a ! -e "$2/init" ]; do sleep 0.01; done; exec "$0" "$@"'
        job = self.spawn("run", "-n", "3", "sh", "-c", script, APP, "idle", str(self.directory))
        late = r"is starting: rank 1 \(pid \d+ on .*\) has not reached MPI_Init"
        eventually(lambda: re.search(late, self.command("status").stderr))
        self.assertRegex(self.command("jobs").stdout, r"starting +3 ")
        self.open_gate("init")
        self.await_running()
        self.assertEqual(self.command("jobs").stdout.count("\n"), 2)
        self.finish(job)
        self.assertEqual(list(self.state.glob("launch-*")), [])

    def test_abort(self) -> None:
        self.finish(self.start("abort", 4), 7)
        timeline = self.timeline("ras-app")
        self.assertEqual(timeline["outcome"], "aborted")
        aborts = [(e["rank"], e["status"]) for e in timeline["events"] if e["kind"] == "abort"]
        self.assertEqual(aborts, [(3, 7)])

    def test_crash_with_a_torn_journal(self) -> None:
        job = self.start("idle", 2)
        pids = self.pids()
        for signal_number in signal.SIGSTOP, signal.SIGKILL:
            for pid in pids:
                os.kill(pid, signal_number)
        self.finish(job, 137)
        with next(self.state.glob("*/journal-0.jsonl")).open("a") as journal:
            journal.write('{"schema": 1, "id": "12')
        timeline = self.timeline()
        self.assertEqual((timeline["outcome"], timeline["skipped_lines"]), ("crashed", 1))
        self.assertIn("rank 1 was killed by SIGKILL", self.command("report").stdout)
        self.assertEqual(self.command("status").returncode, 2)
        self.assertNotIn("ras-app", self.command("jobs").stdout)
        self.assertRegex(self.command("jobs", "--all").stdout, r"ended +2 .* ras-app\n")


class Output(Fixture):
    def on_terminal(self) -> bytes:
        screen, terminal = pty.openpty()
        subprocess.run([BULKHEAD, "status"], env=self.env, stdout=terminal, check=True)
        output = os.read(screen, 4096)
        os.close(screen)
        os.close(terminal)
        return output

    def test_formats(self) -> None:
        job = self.start_running("idle", 2)
        self.env |= {"TERM": "xterm", "NO_COLOR": ""}
        self.assertNotIn("\x1b", self.command("status").stdout)
        self.assertIn(b"\x1b[", self.on_terminal())
        self.env["NO_COLOR"] = "1"
        self.assertNotIn(b"\x1b", self.on_terminal())
        metrics = self.command("status", "--format", "prometheus").stdout
        self.assertRegex(metrics, r'bulkhead_healthy\{job_id="\w{8}"\} 1\n')
        for line in metrics.splitlines():
            self.assertRegex(line, r'^(# (HELP|TYPE) \w+ .+|\w+\{(,?\w+="[^"]*")+\} [\d.]+)$')
        self.finish(job)

    def test_mistakes(self) -> None:
        for arguments, message in (
            ("status", "no job of yours is running"),
            ("watch nosuch", "no running job matches `nosuch`"),
            ("report", "has left a journal"),
            ("status a b", "one argument too many"),
            ("status --colour", "--colour is not an option"),
            ("status --format", "needs a value"),
            ("watch -f prometheus", "choose one of: text, json"),
            ("jobs --verbose", "not an option of jobs"),
            ("status --timeout soon", "not a duration"),
            ("status --port 70000", "not a port"),
            ("status a --port 1", "leave out either"),
            (f"status --host 127.0.0.1 --port {free_port()}", "no job answers at"),
        ):
            result = self.command(*arguments.split())
            self.assertEqual((result.returncode, result.stdout), (2, ""), arguments)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.stderr.count("\n"), 1)

    def complete(self, *words: str) -> list[str]:
        script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _bulkhead
                    printf '%s\\n' "${COMPREPLY[@]}" """
        command = ["bash", "-c", script, str(MANUAL / "bulkhead.bash"), BULKHEAD, *words]
        return subprocess.check_output(command, env=self.env, text=True).split()

    def test_manual_and_completion_cover_the_help(self) -> None:
        manual = (MANUAL / "bulkhead.1").read_text().replace("\\-", "-")
        commands = re.findall(r"^  (\w+) ", self.command("--help").stdout, re.MULTILINE)
        self.assertEqual(sorted(self.complete("")), sorted([*commands, "help"]))
        for command in commands:
            self.assertIn(f".SS bulkhead {command}", manual)
            completions = self.complete(command, "--")
            usage = self.command(command, "--help").stdout
            for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", usage, re.MULTILINE):
                self.assertIn(option, manual)
                self.assertIn(option, completions)
        self.assertEqual(self.complete("status", "--format", "p"), ["prometheus"])


if __name__ == "__main__":
    main()
