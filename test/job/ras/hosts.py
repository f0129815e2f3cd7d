#!/usr/bin/env python3
"""A job across three hosts, asked on each of them. Runs inside test/cluster/cluster.sh."""

import os
import re
import shutil
import signal
import sys

from fixture import Fixture, event_kinds, eventually, main

CLUSTER = os.environ["CLUSTER"]


class Hosts(Fixture):
    def test_across_hosts(self) -> None:
        self.env["BULKHEAD_RAS_ADDR"] = "node2:28028"
        job = self.start("recovery", 7, "--bind-to", "none", "--host", "node1:3,node2:2,node3:2")
        report = self.await_running("--host", "node2")
        self.assertEqual((report["verdict"], report["job"]["nodes"]), ("healthy", 3))
        path = "eth0 (tcp), no zero copy: it needs an RDMA port"
        eventually(lambda: self.status("--host", "node2").get("network") == path)
        hosts = [process["host"] for process in report["processes"]]
        self.assertEqual(hosts, 3 * ["node1"] + 2 * ["node2"] + 2 * ["node3"])
        pids = [process["pid"] for process in report["processes"]]

        self.freeze(pids[5])
        self.await_findings([("unresponsive", [5])], "--timeout", "500ms", "--host", "node2")
        silence = r"rank 5 \(pid \d+ on node3\) has fallen silent, as seen from node\d"
        eventually(lambda: re.search(silence, self.command("report").stdout))
        os.kill(pids[5], signal.SIGCONT)
        os.kill(pids[0], signal.SIGKILL)
        for host in "node1", "node3":
            self.command_prefix = [CLUSTER, "on", host]
            self.await_findings([("dead", [0])])

        self.open_gate("recover")
        text = eventually(lambda: self.command("status").stdout, lambda text: "Lineage" in text)
        self.assertIn("Processes per node: 2 (2 nodes), 3 (1 node)", text)
        self.assertIn(f"Network: {path}\n", text)
        self.await_findings([])
        self.finish(job)
        self.assertEqual(self.timeline()["outcome"], "finalized")

    def test_asked_where_only_the_launcher_runs(self) -> None:
        apart = "-env", "BULKHEAD_STATE_DIR", f"{self.directory}/nodes"
        job = self.start("recovery", 4, "--bind-to", "none", "--host", "node2:2,node3:2", *apart)
        pids = self.pids()
        self.assertEqual([path.name for path in self.state.glob("*/*.sock")], ["relay.sock"])
        self.assertRegex(self.command("jobs").stdout, r"running +4 ")
        self.assertIn("main", self.command("stacks").stdout)
        watch = self.spawn("watch")
        self.freeze(pids[0])
        self.await_findings([("unresponsive", [0])], "--timeout", "500ms")
        os.kill(pids[0], signal.SIGABRT)
        os.kill(pids[0], signal.SIGCONT)
        self.await_findings([("dead", [0])])
        self.open_gate("recover")
        self.await_findings([])
        self.finish(job)
        self.assertRegex(watch.communicate()[0], r"(?s) dead .* shrink .* finalize ")
        self.assertEqual(watch.returncode, 0)
        timeline = self.timeline()
        self.assertEqual(timeline["outcome"], "finalized")
        self.assertLessEqual({"dead", "ending", "crash", "shrink"}, set(event_kinds(timeline["events"])))


if __name__ == "__main__":
    if shutil.which(os.environ.get("BULKHEAD_PRTERUN", "prterun")) is None:
        print("needs prterun")
        sys.exit(77)
    main()
