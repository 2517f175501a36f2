"""Each way to install."""

import re
import tempfile
from pathlib import Path

from cluster import BUSYBOX, IMAGE, TIMEOUT, ClusterTest
from configs import GATEWAY, one_event
from harness import PROJECT, CommandFailed, request, run

FLUME_AGENT = """
a1.sources = web
a1.channels = memory
a1.sinks = events
a1.channels.memory.type = memory
a1.channels.memory.capacity = 10000000
a1.sources.web.type = http
a1.sources.web.port = 5140
a1.sources.web.channels = memory
a1.sources.web.interceptors = stamp
a1.sources.web.interceptors.stamp.type = static
a1.sources.web.interceptors.stamp.key = edition
a1.sources.web.interceptors.stamp.value = {{ %{flume} }}
a1.sinks.events.type = hbase2
a1.sinks.events.channel = memory
a1.sinks.events.hbase.thrift = GATEWAY
a1.sinks.events.table = flume
a1.sinks.events.columnFamily = headers
a1.sinks.events.serializer = org.apache.flume.sink.hbase2.RegexHBase2EventSerializer
a1.sinks.events.serializer.depositHeaders = true
""".replace("GATEWAY", GATEWAY["thrift"])


class Install(ClusterTest):
    def test_with_no_values_it_is_a_trial_that_works(self) -> None:
        space = self.namespace("trial")
        self.assertIn("THIS IS A TRIAL", space.release({}))
        space.helm("test", "millrace", TIMEOUT)
        self.assertEqual(request(f"http://{space.service_address()}", one_event("tried"))[0], 200)
        self.assertIn("tried", space.kubectl("exec", "deployment/millrace", "--", "millrace", "scan", "events"))
        with self.assertRaisesRegex(CommandFailed, "no such file"):
            space.kubectl("exec", "deployment/millrace", "--", "/bin/sh")

        account = f"--as=system:serviceaccount:{space.name}:millrace"
        space.kubectl("get", "configmap/millrace", account)
        for forbidden in [["get", "configmap/kube-root-ca.crt"], ["get", "configmaps"], ["get", "secrets"]]:
            with self.assertRaisesRegex(CommandFailed, "Forbidden"):
                space.kubectl(*forbidden, account)

    def test_a_flume_agent_runs_as_it_is_and_as_imported_values(self) -> None:
        space = self.namespace("flume")
        self.add_volumes(1)
        values = {"replicaCount": 1, "shutdown": {"delaySeconds": 0}}
        as_it_is = {
            "files": {"flume.conf": FLUME_AGENT},
            "configFile": {"name": "flume.conf", "agent": "a1", "ports": {"web": 5140}},
        }
        space.release(values | as_it_is)
        self.assertEqual(request(f"http://{space.service_address()}", one_event("as-it-is"))[0], 200)

        imported = space.kubectl("exec", "millrace-0", "--", "millrace", "import", "--helm", "/etc/millrace/flume.conf")
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), "values.yaml")
        file.write_text(imported)
        space.release(values, f"--values={file}")
        space.kubectl("rollout", "status", "statefulset/millrace", TIMEOUT)
        self.assertEqual(list(space.get("configmap/millrace")["data"]), ["millrace.yaml"])
        self.assertEqual(request(f"http://{space.service_address()}", one_event("imported"))[0], 200)
        self.wait_until_delivered()
        stored = self.assert_stored_once(["acknowledged as-it-is", "acknowledged imported"])
        self.assertEqual([headers["edition"] for headers in stored.values()], ["{{ %{flume} }}"] * 2)

    def test_the_plain_manifests_apply_and_the_component_adds_a_sidecar(self) -> None:
        space = self.namespace("events")
        for name in ["trial", "service"]:
            space.kubectl("apply", "--dry-run=server", "--warnings-as-errors", "--kustomize", PROJECT / "deploy" / name)
        manifests = run("kubectl", "kustomize", PROJECT / "deploy/sample-app")
        manifests = re.sub(r"image: millrace:\S+", f"image: {IMAGE['repository']}:{IMAGE['tag']}", manifests)
        manifests = re.sub(r"image: busybox:\S+", f"image: {BUSYBOX}", manifests)
        space.kubectl("apply", "-f-", stdin=manifests.replace("hbase-thrift:9090", GATEWAY["thrift"]))
        space.kubectl("rollout", "status", "deployment/sample-app", TIMEOUT)
        log = space.follow("deployment/sample-app", "app")
        space.kubectl("delete", "deployment/sample-app")
        self.assert_stored_once(log.finish())
