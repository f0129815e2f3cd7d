#!/usr/bin/env python3
"""What a job leaves behind when nobody is watching: crashes, hangs, events and journals."""

import json
import os
import pty
import re
import select
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from fixture import APP, BULKHEAD, TIMEOUT, Fixture, Json, event_kinds, eventually, main

SOURCE = Path(__file__).with_name("faults.c").read_text().splitlines()
HANG = TIMEOUT / 60  # longer on a slow machine, where a healthy job may stand still


def at(comment: str) -> str:
    line = next(number for number, text in enumerate(SOURCE, 1) if f"/* {comment} */" in text)
    return f"(faults.c:{line})"


class Faults(Fixture):
    def launch(self, scenario: str, *options: str, ranks: int = 3) -> tuple[int, str]:
        """Runs the job to its end."""
        program = APP, *scenario.split(" ", 1)[:1], str(self.directory), *scenario.split(" ", 1)[1:]
        result = self.command("run", "-n", str(ranks), *options, *program)
        return result.returncode, result.stderr

    def events(self, kind: str) -> list[Json]:
        return [event for event in self.timeline()["events"] if event["kind"] == kind]


class Crashes(Faults):
    def test_signals_are_placed(self) -> None:
        for scenario, name, place in (
            ("null", "SIGSEGV", f"at address 0x0 in relax {at('writes')}"),
            ("abort", "SIGABRT", at("aborts")),
            ("call", "SIGSEGV", f"at address 0x0 in go_wrong {at('calls')}"),
            ("buffer", "SIGSEGV", f"in MPI_Send, from go_wrong {at('sends')}"),
            ("overflow", "SIGSEGV", "descend (faults.c:"),
            ("handler", "SIGSEGV", f"relax {at('writes')}"),
        ):
            status, errors = self.launch(scenario)
            self.assertEqual(status, 0, errors)
            self.assertRegex(errors, rf"rank 1 .* was killed by {name}")
            self.assertEqual("own handler\n" in errors, scenario == "handler")
            (crash,) = self.events("crash")
            self.assertEqual((crash["rank"], crash["signal"]), (1, name))
            self.assertIn(place, crash["message"])
            self.assertIn(crash["message"], errors)
            self.assertRegex(self.command("report").stdout, r"\n    #1  \w+")

    def test_no_debuginfod_server_is_asked(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as server:
            self.env["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.getsockname()[1]}"
            self.env["DEBUGINFOD_CACHE_PATH"] = str(self.directory / "cache")
            self.env["DEBUGINFOD_TIMEOUT"] = "1"
            self.env["LD_LIBRARY_PATH"] = str(Path(BULKHEAD).parents[1])
            stripped = str(self.directory / "stripped")
            subprocess.run(["strip", "--strip-debug", "-o", stripped, APP], check=True)
            errors = self.command("run", "-n", "2", stripped, "null", ".").stderr
            self.assertIn("in relax", errors)
            self.assertEqual(select.select([server], [], [], 0)[0], [])

    def test_a_fault_that_the_program_survives_is_no_crash(self) -> None:
        self.assertEqual(self.launch("survives"), (0, ""))

    def test_core_dumps_as_without_mpi(self) -> None:
        def dumps(*program: str) -> bool:
            script = 'cd "$0"; ulimit -c 1024; exec "$@"'
            shell = "sh", "-c", script, str(self.directory)
            return "(core dumped)" in self.command("run", "-n", "2", *shell, *program).stderr

        self.assertEqual(dumps(APP, "null", "."), dumps("sh", "-c", "kill -SEGV $$"))

    def test_program_says_why(self) -> None:
        status, errors = self.launch("exception Traceback:\n  line 7\n")
        self.assertEqual(status, 0, errors)
        self.assertRegex(errors, r"rank 1 .* crashed: ValueError: bad\n")
        self.assertNotIn("Traceback", errors)
        self.assertEqual([crash["text"] for crash in self.events("crash")], ["Traceback:\n  line 7\n"])

    def test_out_of_memory_killer_is_named(self) -> None:
        own = re.search(r":memory:(.*)", Path("/proc/self/cgroup").read_text())
        group = Path(f"/sys/fs/cgroup/memory{own[1] if own else ''}/bulkhead-test-{os.getpid()}")
        try:
            group.mkdir()
        except OSError:
            self.skipTest("needs a memory group of its own, in cgroup v1")
        self.addCleanup(group.rmdir)
        (group / "memory.swappiness").write_text("0")
        (group / "memory.limit_in_bytes").write_text("96M")
        self.command_prefix = ["sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$@"', "sh"]
        self.assertIn("SIGKILL from the kernel's out-of-memory killer", self.launch("memory")[1])
        self.assertIn("out-of-memory", self.events("ending")[0]["cause"])
        errors = self.launch("stuck", "--kill", "1@0")[1]
        self.assertIn("was killed by SIGKILL", errors)
        self.assertNotIn("out-of-memory", errors)
        eventually(lambda: not (group / "cgroup.procs").read_text())


class Watchdog(Faults):
    def await_blocked(self, ranks: int) -> None:
        eventually(lambda: sum(bool(p["blocked"]) for p in self.await_running()["processes"]) == ranks)

    def test_report_only_and_then_sigterm(self) -> None:
        job = self.start("deadlock", 3, "--hang-timeout", "300ms", "--grace", "2m")
        self.await_blocked(3)
        hang = eventually(lambda: self.events("hang"))[-1]
        self.assertIsNone(job.poll())
        self.assertIn("\nStacks\n", hang["text"])
        job.terminate()
        errors = job.communicate(timeout=TIMEOUT)[1]
        self.assertEqual(job.returncode, -signal.SIGTERM)
        self.assertIn(hang["message"], errors)
        self.assertIn("MPI_Recv", errors.partition("since the launcher got SIGTERM")[2])
        self.assertEqual(len(self.events("diagnosis")), 1)

    def test_no_grace_leaves_no_time_for_a_report(self) -> None:
        job = self.start("stuck", 2, "--grace", "0")
        self.await_running()
        job.terminate()
        self.assertNotIn("the state of the job", job.communicate(timeout=TIMEOUT)[1])
        self.assertEqual(job.returncode, -signal.SIGTERM)

    def test_abort(self) -> None:
        status, errors = self.launch("deadlock", "--hang-timeout", f"{HANG}s", "--on-hang", "abort")
        self.assertEqual(status, 124, errors)
        (hang,) = self.events("hang")
        self.assertEqual((hang["finding"], [b["rank"] for b in hang["blamed"]]), ("deadlock", [1, 2]))
        self.assertIn(at("waits"), errors)
        self.assertIn(f"--hang-timeout of {HANG:g} s", self.events("exit")[0]["message"])

    def test_evict_and_on_event(self) -> None:
        log = self.directory / "events"
        options = "--hang-timeout", f"{HANG}s", "--on-hang", "evict", "--on-event", f"cat >>{log}"
        status, errors = self.launch("stuck", *options)
        self.assertEqual(status, 0, errors)
        self.assertIn(at("is stuck"), errors)
        self.assertRegex(errors, r"rank 1 .* was evicted: it held up the job")
        got = [json.loads(line) for line in log.read_text().splitlines()]
        self.assertCountEqual([e["id"] for e in got], [e["id"] for e in self.timeline()["events"]])
        self.assertEqual([e["host"] for e in got if e["kind"] == "dead"], [os.uname().nodename])
        self.assertEqual(got[-1]["kind"], "exit")

    def test_a_long_wait_beside_progress_is_no_hang(self) -> None:
        job = self.start("works", 3, "--hang-timeout", f"{HANG}s", "--on-hang", "abort")
        self.await_running()
        eventually(lambda: any(wait["seconds"] > 2.6 * HANG for wait in self.status()["processes"][0]["blocked"]))
        self.assertEqual(self.finish(job), "")

    def test_timeout_says_why(self) -> None:
        """The limit doubles until the job has had the time to reach its deadlock."""
        for milliseconds in 400, 800, 1600, 3200, 6400, 12800:
            self.env["MPIEXEC_TIMEOUT"] = f"{milliseconds}ms"
            status, errors = self.launch("deadlock")
            self.assertEqual(status, 124, errors)
            if "MPI_Recv" in errors:
                break
        self.assertIn(at("waits"), errors)
        self.assertIn(at("waits"), self.events("diagnosis")[0]["text"])

    def test_mistakes(self) -> None:
        self.assertIn("needs --hang-timeout", self.launch("none", "--on-hang", "abort")[1])
        self.assertIn("report, abort, evict", self.launch("none", "--on-hang", "shout")[1])
        status, errors = self.launch("none", "--on-event", "echo no; exit 3")
        self.assertEqual(status, 0)
        self.assertIn("--on-event: no\nbulkhead: warning: the command of --on-event exited with status 3", errors)


class LongJobs(Faults):
    def await_repairs(self) -> Json:
        return eventually(self.status, lambda report: report and (report["team"] or {}).get("repairs") == 3)

    def test_turnover(self) -> None:
        job = self.start("turnover", 3)
        name = self.await_running()["job"]["id"]
        watch = self.spawn("watch", name)
        assert watch.stdout is not None
        self.assertIn(" start ", watch.stdout.readline())
        self.open_gate("begin")
        self.await_repairs()
        report = eventually(
            lambda: self.status(name),
            lambda report: report
            and sorted(p["origin"] for p in report["processes"] if p["origin"] is not None) == [0, 1, 2],
        )
        self.assertEqual(report["job"]["id"], name)
        self.assertNotIn(name, [p["job"] for p in report["processes"] if p["state"] != "dead"])
        self.assertGreaterEqual(report["team"]["checkpoint_age_seconds"], 0)
        self.assertRegex(self.command("status").stdout, r"3 ranks, 0 spares left, 3 repairs; the checkpoint is")
        self.assertRegex(self.command("jobs").stdout, rf"{name}  running")
        self.assertEqual(self.timeline(name)["outcome"], "running")
        self.finish(job)
        self.assertIn(" finalize ", watch.communicate()[0])
        timeline = self.timeline()
        self.assertEqual((timeline["job"], timeline["outcome"]), (name, "finalized"))
        self.assertEqual([len(self.events(kind)) for kind in ("dead", "ending", "exit")], [3, 3, 1])
        self.assertEqual(self.events("crash_loop"), [])
        for journal in self.state.glob("*/journal-launcher.jsonl"):
            journal.unlink()
        self.assertEqual(self.timeline()["outcome"], "finalized")

    def test_crash_loop(self) -> None:
        job = self.start("loop", 3)
        report = eventually(self.status, lambda report: report and report["verdict"] == "crash_loop")
        self.assertIn("3 times", report["findings"][0]["message"])
        self.assertEqual(len(eventually(lambda: self.events("crash_loop"))), 1)
        self.open_gate("mended")
        eventually(lambda: self.status()["verdict"] != "crash_loop")
        self.finish(job)

    def test_ranks_that_an_abort_ends_are_no_deaths(self) -> None:
        for _ in range(3):
            self.assertEqual(self.launch("gives-up", ranks=6)[0], 7)
            self.assertEqual(event_kinds(self.timeline()["events"]), ["start", "abort", "exit"])

    def test_missing_evidence_is_unknown(self) -> None:
        self.launch("none", ranks=1)
        next(self.state.glob("*/journal-launcher.jsonl")).unlink()
        journal = next(self.state.glob("*/journal-0.jsonl"))
        journal.write_text(journal.read_text().splitlines(keepends=True)[0])
        self.assertEqual(self.timeline()["outcome"], "unknown")

    def test_spawns_push_out_only_each_other(self) -> None:
        self.launch("none", ranks=1)
        earlier = self.timeline()["job"]
        self.launch("spawns 1", ranks=1)
        child = next(self.state.glob("job-*-of-*"))
        for number in range(105):
            shutil.copytree(child, self.state / f"job-{number:08x}{child.name[12:]}", copy_function=shutil.copy)
            os.utime(self.state / f"job-{number:08x}{child.name[12:]}")
        self.launch("none", ranks=1)
        self.assertEqual(self.timeline(earlier)["outcome"], "finalized")
        self.assertEqual(len(list(self.state.glob("job-*"))), 3 + 100)


class Views(Faults):
    def test_slurm_job_id(self) -> None:
        self.env["SLURM_JOB_ID"] = "987654321"
        self.start("stuck", 2)
        name = self.await_running()["job"]["id"]
        self.assertEqual(self.status("987654321")["job"]["id"], name)
        self.assertEqual(self.timeline("987654321")["job"], name)

    def test_top(self) -> None:
        job = self.start("stuck", 3)
        self.await_findings([("straggler", [1])])
        options = "--stalled-after", "100ms", "--interval", "10ms"
        views = self.command("top", "--count", "2", *options).stdout
        self.assertEqual(len(re.findall(r"NOW\n1 .* straggler .*\n0 .* MPI_Barrier", views)), 2, views)
        self.assertNotIn("\x1b", views)

        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)

        def await_output(text: bytes) -> None:
            output = b""
            while text not in output:
                self.assertTrue(select.select([screen], [], [], TIMEOUT)[0], output)
                output += os.read(screen, 4096)

        for end in lambda: os.write(screen, b"q"), job.kill:
            with subprocess.Popen([BULKHEAD, "top", *options], env=self.env, stdin=terminal, stdout=terminal) as top:
                await_output(b"straggler")
                end()
                await_output(b"\x1b[?1049l")
            self.assertEqual(top.returncode, 0)
        job.communicate()
        eventually(lambda: self.events("exit"))


class Browser(Faults):
    def test_page_keeps_hostile_names_as_text(self) -> None:
        name = "<img src=x onerror=a()>\"'&lt;"
        text = "</pre></table><script>document.title='run'</script><!--\n\x1b[2J\u202e\udcff"
        program = shutil.copy(APP, self.directory / name)
        self.env["LD_LIBRARY_PATH"] = str(Path(BULKHEAD).parents[1])
        self.command("run", "-n", "3", str(program), "exception", str(self.directory), text)
        page = self.command("report", "--format", "html").stdout
        self.assertNotRegex(page, r"<script|<img|<!--|\x1b")
        if "TEST_BROWSER" not in os.environ:
            return
        # Without the policy, so that the page's own escaping is all that counts.
        (self.directory / "page.html").write_text(re.sub(r"<meta http-equiv.*\n", "", page))
        browser = [os.environ["TEST_BROWSER"], "--headless", "--no-sandbox", "--dump-dom"]
        browser += ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
        browser += [f"--user-data-dir={self.directory}/profile", f"file://{self.directory}/page.html"]
        private = self.env | {"HOME": str(self.directory), "TMPDIR": str(self.directory)}
        tree = subprocess.run(browser, env=private, capture_output=True, text=True, check=True).stdout
        self.assertRegex(tree, r"<title>Job \w{8}: finalized</title>")
        self.assertIn("<bdi>&lt;img src=x onerror=a()&gt;\"'&amp;lt;</bdi>", tree)
        self.assertIn("<pre>&lt;/pre&gt;&lt;/table&gt;&lt;script&gt;", tree)
        self.assertEqual(tree.count('<tr id="e'), len(self.timeline()["events"]))
        self.assertEqual(tree.count('<a class="'), tree.count('<tr id="e'))


if __name__ == "__main__":
    main()
