"""The commands that ask many pods, run outside the cluster with a kubeconfig."""

import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import IMAGE, ClusterTest, scrape
from configs import QUICK_STOP, config
from harness import CommandFailed, json_values, request, run, wait_for

SELECTOR = "app.kubernetes.io/component=server"


class Fleet(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        image = tempfile.mkdtemp(dir=os.environ["HBASE_STATE"])
        run("ctr", "--namespace", "k8s.io", "images", "mount", "{repository}:{tag}".format(**IMAGE), image)
        self.addCleanup(run, "ctr", "--namespace", "k8s.io", "images", "unmount", image)
        self.binary = Path(image, "usr/local/bin/millrace")

    def millrace(self, *arguments: str, selector: str = SELECTOR) -> str:
        return run(self.binary, *arguments, "-n", self.space.name, "-l", selector)

    def test_status_tap_and_dead_letters_cover_every_pod(self) -> None:
        space = self.namespace("fleet")
        self.add_volumes(2)
        failing = config("fleet")
        script = "function intercept(event) assert(event.body ~= 'bad', 'it is bad') return event end"
        failing["sources"]["http"]["interceptors"] = [{"type": "lua", "script": script}]
        space.release({"config": failing} | QUICK_STOP)
        pods = space.pods()

        def post(ordinal: int, *bodies: str) -> bool:
            events = json.dumps([{"headers": {}, "body": body} for body in bodies])
            return request(f"http://{pods[ordinal]['status']['podIP']}:5140", events)[0] == 200

        self.assertTrue(post(0, "bad") and post(1, "bad", "bad"))
        wait_for("the letters", lambda: sum(scrape(pod)["dead_letters"] for pod in pods) == 3)
        letters = json_values(self.millrace("dead-letters", "list", "--json"))
        self.assertEqual([letter["pod"] for letter in letters], ["millrace-0", "millrace-1", "millrace-1"])
        self.assertIn("it is bad", self.millrace("dead-letters", "show", letters[-1]["id"]))
        purged = json_values(self.millrace("dead-letters", "purge", "--all", "--json"))
        self.assertEqual([answer["purged"] for answer in purged], [1, 2])

        with ThreadPoolExecutor() as pool:
            tap = pool.submit(self.millrace, "tap", "--json", "--rate=1", "--limit=8")
            wait_for("the tap's events", lambda: post(0, "a") and post(1, "b") and tap.done(), pause=0.2)
        samples = [(sample["pod"], sample["event"]["body"]) for sample in json_values(tap.result())]
        self.assertEqual((len(samples), set(samples)), (8, {("millrace-0", "a"), ("millrace-1", "b")}))

        space.kubectl("exec", "millrace-1", "--", "millrace", "sink", "pause", "events")
        self.assertTrue(post(1, "waits", "waits"))
        table = self.millrace("status")
        self.assertRegex(table, r"LETTERS\nmillrace-1 +ready +\S+ +[0-9a-f]{12} +[1-9].*\nmillrace-0 +ready")
        self.assertIn("millrace-1: has paused the sink events", table)

        # A pod that has the labels and cannot start must not hide the others.
        stuck = {"metadata": {"name": "stuck", "labels": pods[0]["metadata"]["labels"]}}
        spec = {key: pods[0]["spec"][key] for key in ["containers", "volumes", "securityContext"]}
        space.apply({"apiVersion": "v1", "kind": "Pod", "spec": spec | {"nodeSelector": {"no": "node"}}} | stuck)
        with self.assertRaisesRegex(CommandFailed, r"LETTERS\nstuck +no answer\nmillrace-1(?s:.*)stuck: it is pending"):
            self.millrace("status")
        with self.assertRaisesRegex(CommandFailed, "no pod in the namespace fleet has the labels app=none"):
            self.millrace("status", selector="app=none")
