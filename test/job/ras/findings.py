#!/usr/bin/env python3
"""Each kind of finding comes from a real job, and names exactly the ranks that cause it."""

import os
import signal

from fixture import Fixture, eventually, findings_of, free_port, main, event_kinds


class Findings(Fixture):
    def test_stragglers(self) -> None:
        job = self.start("stragglers")
        self.await_findings([("straggler", [1, 4])])
        self.assertEqual(self.status("--stalled-after", "1h")["verdict"], "healthy")
        self.open_gate("barrier")
        self.await_findings([("straggler", [0])])
        # The finding may rest on the waits of others, before rank 1 has begun its own.
        blocked = eventually(lambda: self.status()["processes"][1]["blocked"])[0]
        self.assertEqual(blocked["call"], "MPI_Recv")
        self.assertEqual((blocked["awaits"][0]["peer"], blocked["awaits"][0]["tag"]), (0, 7))
        for gate, straggler in ("chain", 2), ("agree", 3), ("half", 5):
            self.open_gate(gate)
            self.await_findings([("straggler", [straggler])])
        self.open_gate("dup")
        self.await_findings([("status_mismatch", [0])])
        self.finish(job)

    def test_stragglers_behind_indirect_waits(self) -> None:
        job = self.start("indirect", 4)
        for ranks, gate in ([3], "bcast"), ([1], "ibcast"), ([1, 2], "waitall"), ([3], "detach"):
            self.await_findings([("straggler", ranks)])
            self.open_gate(gate)
        self.finish(job)

    def test_straggler_with_a_listening_thread(self) -> None:
        job = self.start("listener", 3)
        eventually(
            self.status,
            lambda report: report
            and [sum(wait["seconds"] > 0.1 for wait in p["blocked"]) for p in report["processes"]]
            == [2, 2, 1],
        )
        self.await_findings([("straggler", [2])])
        self.finish(job)

    def test_straggler_in_an_intercommunicator(self) -> None:
        job = self.start("intercomm", 4)
        report = self.await_findings([("straggler", [3])])
        inter = [comm for comm in report["communicators"] if comm["inter"]]
        self.assertEqual([[m["rank"] for m in comm["members"]] for comm in inter], [[0, 2, 1, 3]])
        self.finish(job)

    def test_straggler_among_many_communicators(self) -> None:
        self.start("hoard", 2)
        text = eventually(
            lambda: self.command("status", "--stalled-after", "100ms").stdout,
            lambda text: 'MPI_Barrier on communicator "youngest"' in text and "straggler" in text,
        )
        self.assertIn("straggler, rank 1\n", text)
        self.assertIn("left out its youngest", text)

    def test_spawned_ranks_are_part_of_the_job(self) -> None:
        self.env["BULKHEAD_RAS_ADDR"] = f"127.0.0.1:{free_port()}"
        job = self.start("spawn", 1)
        report = self.await_findings([("straggler", [1])])
        culprit = report["processes"][report["findings"][0]["processes"][0]]
        self.assertNotEqual(culprit["job"], report["job"]["id"])
        self.assertIn(f"(spawned by {report['job']['id']})", self.command("jobs").stdout)
        self.open_gate("child")
        states = ["answered", "finalized", "finalized"]
        eventually(lambda: sorted(p["state"] for p in self.status()["processes"]) == states)
        self.assertEqual(self.status()["verdict"], "healthy")
        self.assertEqual(self.finish(job), "")
        self.assertEqual(self.timeline()["job"], report["job"]["id"])

    def test_wrong_call(self) -> None:
        self.start("wrong-call")
        report = self.await_findings([("collective_mismatch", [2])])
        self.assertIn("rank 2 called MPI_Barrier", report["findings"][0]["message"])

    def test_wrong_root(self) -> None:
        self.start("wrong-root")
        self.await_findings([("collective_mismatch", [3])])

    def test_wrong_size(self) -> None:
        self.start("wrong-size")
        self.await_findings([("collective_mismatch", [0, 5])])

    def test_deadlock(self) -> None:
        self.start("deadlock")
        self.await_findings([("deadlock", [1, 2, 3])])
        result = self.command("status", "--stalled-after", "100ms")
        self.assertEqual(result.returncode, 1)
        self.assertIn("rank 3 is in MPI_Ssend to rank 1 (tag 7) on MPI_COMM_WORLD", result.stdout)

    def test_early_finalize(self) -> None:
        self.start("early-finalize")
        report = self.await_findings([("status_mismatch", [2])])
        self.assertEqual(report["communicators"][0]["status"], ["RUNNING", "FINALIZE"])

    def test_early_free(self) -> None:
        self.start("early-free")
        report = self.await_findings([("status_mismatch", [4])])
        self.assertIn(["RUNNING", "NOCOMM"], [comm["status"] for comm in report["communicators"]])

    def test_error(self) -> None:
        job = self.start("lost-error", 3)
        report = self.await_findings([("error", [1])])
        self.assertIn("ERROR", report["communicators"][0]["errors"])
        self.finish(job)

    def test_dead_until_handled(self) -> None:
        job = self.start("recovery")
        os.kill(self.pids()[0], signal.SIGKILL)
        self.await_findings([("dead", [0])])
        eventually(lambda: "was killed by SIGKILL" in self.status()["findings"][0]["message"])
        self.open_gate("recover")
        report = eventually(
            self.status,
            lambda report: "shrink" in event_kinds(report["history"]) and report["communicators"][1:],
        )
        self.assertEqual(report["verdict"], "healthy")
        self.assertTrue(report["processes"][0]["death"]["handled"])
        self.assertEqual(event_kinds(report["history"]), ["start", "dead", "revoke", "shrink"])
        world, shrunk = report["communicators"]
        self.assertEqual(shrunk["lineage"], [{"id": world["id"], "size": 6}])
        self.assertEqual(world["name"], 'all "of"\n\x1b[2J\ufffd')
        for form in "text", "prometheus":
            self.assertNotIn("\x1b", self.command("status", "-v", "-f", form).stdout)
        self.finish(job)

    def test_frozen_ranks_hide_nobody(self) -> None:
        """Rank 0 is the first to be asked, and rank 2 is then the head of a subtree."""
        job = self.start("idle", 20)
        pids = self.pids()
        for rank in 0, 2:
            self.freeze(pids[rank])
        report = self.await_findings([("unresponsive", [0, 2])], "--timeout", "500ms")
        self.assertTrue(report["collection"]["timed_out"])
        self.assertEqual(report["communicators"][0]["errors"], ["INCOMPLETE"])
        client = self.connect(1)
        client.sendall(b"TIMEOUT 0\nSTATUS\n")
        self.assertEqual(client.recv(3), b"OK\n")
        self.assertIn("TIMEOUT: ", self.command("status", "--timeout", "100ms").stdout)
        for rank in 0, 2:
            os.kill(pids[rank], signal.SIGCONT)
        self.assertIn(b": healthy\n", client.recv(4096))
        self.assertEqual(findings_of(self.status()), [])
        self.finish(job)


if __name__ == "__main__":
    main()
