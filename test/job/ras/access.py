#!/usr/bin/env python3
"""The sockets: who can reach them, NCCL's protocol, and clients that misbehave."""

import contextlib
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

from fixture import TIMEOUT, APP, Fixture, Json, send_request, eventually, free_port, main, read_all


class Access(Fixture):
    def listen_at(self, host: str) -> tuple[str, ...]:
        self.address = host, free_port(host)
        name = f"[{host}]" if ":" in host else host
        self.env["BULKHEAD_RAS_ADDR"] = f"{name}:{self.address[1]}"
        return "--host", host, "--port", str(self.address[1])

    def connect_tcp(self) -> socket.socket:
        connection = socket.create_connection(self.address, TIMEOUT)
        self.addCleanup(connection.close)
        return connection

    def test_line_protocol(self) -> None:
        self.listen_at("127.0.0.1")
        job = self.start_running("idle", 3)
        ncclras = self.connect_tcp()
        for request, reply in (
            (b"CLIENT PROTOCOL 2\n", b"SERVER PROTOCOL 2\n"),
            (b"TIMEOUT 9\n", b"OK\n"),
            (b"SET FORMAT json\n", b"OK\n"),
        ):
            ncclras.sendall(request)
            self.assertEqual(ncclras.recv(1024), reply)
        ncclras.sendall(b"VERBOSE STATUS\n")
        self.assertEqual(json.loads(read_all(ncclras))["verdict"], "healthy")

        for request in b"status\r\n", b"Verbose Status", b"STATUS\n" * 5000:
            report = send_request(self.connect_tcp(), request)
            self.assertEqual(report.count(b": healthy\n"), 1)
            self.assertIn(b"RUNNING   OK\n", report)
        self.assertRegex(send_request(self.connect_tcp(), b"help\nstatus\n"), b"^ERROR: .*\nBulkhead ")
        self.assertEqual(send_request(self.connect_tcp(), b"x" * 100000), b"ERROR: the line is too long\n")
        self.assertIn(b"ERROR: too many commands", send_request(self.connect_tcp(), b"TIMEOUT 1\n" * 1000))

        monitor = self.connect_tcp()
        monitor.sendall(b"monitor lifecycle\n")
        monitor.shutdown(socket.SHUT_WR)
        self.assertEqual(monitor.recv(3), b"OK\n")
        self.finish(job)
        self.assertIn(b"finalize", read_all(monitor))

    def ncclras(self) -> Json:
        """NCCL's own client where it is installed, and else what that sends."""
        if program := shutil.which("ncclras"):
            where = "-h", self.address[0], "-p", str(self.address[1])
            reply = subprocess.check_output([program, *where, "-f", "json"], timeout=TIMEOUT)
        else:
            reply = send_request(self.connect_tcp(), b"SET FORMAT json\nSTATUS\n").removeprefix(b"OK\n")
        report: Json = json.loads(reply)
        return report

    def test_members_of_nccl(self) -> None:
        self.listen_at("127.0.0.1")
        self.start("idle", 3)
        pids = self.pids()
        monitor = self.connect(0)  # over TCP the victim might be the one to accept
        monitor.sendall(b"SET FORMAT json\nMONITOR\n")
        with monitor.makefile("rb") as lines:
            self.assertEqual([next(lines), next(lines)], [b"OK\n"] * 2)
            os.kill(pids[2], signal.SIGKILL)
            death = next(e for e in map(json.loads, lines) if e["event"] == "PEER_DEAD")
        self.assertEqual((death["group"], death["peer"]["pid"]), ("LIFECYCLE", pids[2]))
        report = eventually(self.ncclras, lambda report: report["verdict"] == "dead")
        self.assertEqual(report["communicators_count"], len(report["communicators"]))
        self.assertRegex(report["timestamp"], r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$")
        self.assertEqual(set(report["ras"]), {"collection_time_sec", "timeouts_count"})
        world = report["communicators"][0]
        self.assertEqual((world["size"], world["ranks_count"], world["missing_ranks_count"]), (3, 2, 1))
        self.assertEqual([(rank["rank"], rank["pid"]) for rank in world["ranks"]], [*enumerate(pids[:2])])
        self.assertFalse(any(world["ranks"][0]["status"].values()))
        self.assertEqual(world["ranks"][0]["collective_counts"]["ReduceScatter"], 0)
        self.assertEqual(world["missing_ranks"][0]["status"], {"unresponsive": True, "considered_dead": True})

    def test_trace_is_for_the_owner_only(self) -> None:
        self.listen_at("127.0.0.1")
        job = self.start_running("idle", 2)
        self.assertRegex(send_request(self.connect(1), b"TRACE\n"), rb"\A(rank 1 \[.*\n)+END\n\Z")
        self.assertRegex(send_request(self.connect_tcp(), b"TRACE\n"), rb"\AERROR: TRACE is not .*\n\Z")
        self.finish(job)

    def test_ipv6(self) -> None:
        try:
            where = self.listen_at("::1")
        except OSError:
            self.skipTest("loopback has no IPv6 address")
        job = self.start("idle", 2)
        self.await_running(*where)
        self.finish(job)

    def test_port_outlives_its_ranks(self) -> None:
        where = self.listen_at("127.0.0.1")
        self.start("idle", 6)
        pids = self.pids()
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if os.geteuid() == 0 or not scope.exists() or scope.read_text() == "0\n":
            self.freeze(pids[0])
            self.await_findings([("unresponsive", [0])], "--timeout", "300ms", *where)
        for pid in pids[:4]:
            os.kill(pid, signal.SIGKILL)
        self.await_findings([("dead", [0, 1, 2, 3])], *where)

    def test_watch_at_a_port_sees_its_rank_freeze(self) -> None:
        """Rank 1 is frozen while the watch begins, so only rank 0 accepts its connections."""
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if os.geteuid() != 0 and scope.exists() and scope.read_text() != "0\n":
            self.skipTest("ranks cannot share the listener")
        where = self.listen_at("127.0.0.1")
        self.start("idle", 2)
        pids = self.pids()
        self.freeze(pids[1])
        self.assertRegex(send_request(self.connect_tcp(), b"WHO\n"), rb"^RANK \w{8}\.0\n$")
        watch = self.spawn("watch", *where)
        assert watch.stdout is not None
        self.assertIn(" start ", watch.stdout.readline())
        self.freeze(pids[0])
        os.kill(pids[1], signal.SIGCONT)
        self.assertTrue(any(" unresponsive  rank 0 " in line for line in watch.stdout))

    def test_two_jobs_share_no_address(self) -> None:
        where = self.listen_at("127.0.0.1")
        first = self.start("idle", 2)
        first_id = self.await_running(*where)["job"]["id"]
        second = self.start("idle", 3)
        jobs = eventually(
            lambda: json.loads(self.command("jobs", "-f", "json").stdout)["jobs"],
            lambda jobs: [job["size"] for job in jobs if job["state"] == "running"] == [3, 2],
        )
        self.assertIn("2 jobs could be meant", self.command("status").stderr)
        self.await_findings([("error", [0])], jobs[0]["id"])
        for _ in range(8):
            self.assertEqual(self.status(*where)["job"]["id"], first_id)
        self.assertIn("cannot listen at BULKHEAD_RAS_ADDR", self.finish(second))
        self.finish(first)

    def test_misbehaving_clients(self) -> None:
        job = self.start("idle", 1)
        descriptors = Path(f"/proc/{self.pids()[0]}/fd")
        before = len(list(descriptors.iterdir()))
        silent = [self.connect() for _ in range(100)]
        for request in b"STATUS\n", b"MONITOR\n", b"STA", b"TIMEOUT 0\nSTATUS\n":
            for _ in range(40):
                with self.connect() as vanishing:
                    vanishing.sendall(request)
        askers = []
        for _ in range(240):
            askers.append(self.connect())
            askers[-1].sendall(b"STATUS\n")
        deaf, polite = askers[:40], askers[40:]
        self.assertLessEqual(len(list(descriptors.iterdir())), before + 64)
        for connection in polite:
            self.assertIn(b": healthy\n", read_all(connection))
        with self.assertRaises(ConnectionError), self.connect() as endless:
            while True:
                endless.sendall(b"x" * 65536)
        for connection in silent + deaf:
            connection.close()
        eventually(lambda: len(list(descriptors.iterdir())) <= before + 32)
        self.finish(job)

    def test_monitors_are_limited(self) -> None:
        job = self.start_running("idle", 1)
        for _ in range(32):
            monitor = self.connect()
            monitor.sendall(b"MONITOR\n")
            self.assertEqual(monitor.recv(3), b"OK\n")
        self.assertIn("too many clients watch", self.command("watch").stderr)
        self.assertEqual(self.status()["verdict"], "healthy")
        self.finish(job)

    def test_only_the_owner_can_enter(self) -> None:
        self.state = self.directory / ("long" * 40) / "state"
        self.env["BULKHEAD_STATE_DIR"] = str(self.state)
        job = self.start_running("idle", 2)
        for directory in self.state, *self.state.glob("job-*"):
            self.assertEqual(stat.S_IMODE(directory.stat().st_mode), 0o700)
        self.finish(job)
        self.assertEqual(list(self.state.glob("*/*.sock")), [])

    def test_foreign_directory_is_refused(self) -> None:
        self.state.mkdir()
        with contextlib.suppress(OSError):
            os.chown(self.state, 65534, -1)
        if self.state.stat().st_uid == os.geteuid():
            self.skipTest("cannot give a directory away")
        self.assertIn("belongs to another user", self.finish(self.start("idle", 2), 2))
        self.assertIn("belongs to another user", self.command("status").stderr)
        self.assertEqual(list(self.state.iterdir()), [])

    def test_unusable_default_directory_stops_no_job(self) -> None:
        """Only this test's mount namespace sees the default directory as someone else's."""
        default = f"/tmp/bulkhead-{os.geteuid()}"
        script = 'mkdir -p -m 700 "$0" && mount -t tmpfs -o uid=65534 none "$0" && exec "$@"'
        self.command_prefix = ["unshare", "--mount", "sh", "-c", script, default]
        del self.env["BULKHEAD_STATE_DIR"]
        if self.command("--version").returncode != 0:
            self.skipTest("cannot mount")
        self.open_gate("end")
        result = self.command("run", "-n", "2", APP, "idle", str(self.directory))
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stderr.count("`bulkhead status` will not find this job"), 1)

    def test_bad_address(self) -> None:
        self.env["BULKHEAD_RAS_ADDR"] = "28028"
        self.assertIn("=28028 is not host:port", self.finish(self.start("idle", 2), 1))


if __name__ == "__main__":
    main()
