"""The image, the chart and the plain manifests on a real cluster, writing to a real HBase. See test-kubernetes."""

import http.client
import json
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

from cluster import BUSYBOX, IMAGE, TIMEOUT, ClusterTest, Log, config_hash, scrape, uids
from harness import PROJECT, CommandFailed, request, run, wait_for
from senders import PAUSE_SECONDS, KeepAliveSender, start_application_pod

NODE_IP = os.environ["NODE_IP"]
GATEWAY = {"thrift": os.environ["HBASE_THRIFT"]}
# The port `discard`, where nothing listens in the cluster's private network.
NO_GATEWAY = {"thrift": f"{NODE_IP}:9"}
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


def setUpModule() -> None:
    run("ctr", "--namespace", "k8s.io", "images", "import", os.environ["MILLRACE_IMAGE_ARCHIVE"])


def config(table: str, hbase: dict[str, Any] = GATEWAY, edition: str = "first", kind: str = "static") -> dict[str, Any]:
    """Rows are keyed by millrace's own id, so an event that is stored twice shows as two rows."""
    serializer = {"type": "template", "columns": {"event:body": "%{body}"}, "headersFamily": "headers"}
    return {
        "sources": {"http": {"interceptors": [{"type": kind, "key": "edition", "value": edition}]}},
        "sinks": {"events": {"hbase": hbase, "table": table, "serializer": serializer}},
    }


def one_event(name: str) -> str:
    return json.dumps([{"headers": {"id": name}, "body": "hello"}])


class Cluster(ClusterTest):
    def edit(self, config_map: str, old: str, new: str) -> None:
        text = self.space.get(f"configmap/{config_map}")["data"]["millrace.yaml"]
        self.assertIn(old, text)
        data = {"millrace.yaml": text.replace(old, new)}
        self.applied_at = time.monotonic()
        self.space.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": config_map}, "data": data})

    def next_event(self, log: Log) -> str:
        """The id of an event that was sent after this call began."""
        count = len(log.lines())
        return wait_for("more events", lambda: log.lines()[count + 10 :], pause=0.1)[-1].split()[1]

    def edit_validly_and_then_not(self, config_map: str, pods: list[Any]) -> None:
        """Leaves the edition `edited` in force, and an invalid configuration in the ConfigMap."""
        for pod in pods:
            logs = ["logs", pod["metadata"]["name"], "--container", "millrace"]
            wait_for("the watch", lambda: "watching the ConfigMap" in self.space.kubectl(*logs))
        before = config_hash(pods[0])
        self.edit(config_map, "value: first", "value: edited")
        kubectl_time = time.monotonic() - self.applied_at
        wait_for("the edit to take effect", lambda: before not in map(config_hash, pods), pause=0.005)
        effect_time = time.monotonic() - self.applied_at
        print(f"[kubectl apply took {kubectl_time:.3f} s, in force after {effect_time:.3f} s] ", end="", flush=True)

        edited = config_hash(pods[0])
        self.edit(config_map, "type: static", "type: statik")
        for pod in pods:
            name = pod["metadata"]["name"]
            wait_for(
                "the Event",
                lambda: re.search(r"ConfigRejected(?s:.*)statik", self.space.kubectl("describe", "pod", name)),
            )
            self.assertIn("ConfigReloaded", self.space.kubectl("describe", "pod", name))
            self.assertIn("statik", self.space.kubectl("logs", name, "--container", "millrace"))
            self.assertEqual(scrape(pod)["config_last_reload_successful"], 0)
            self.assertEqual(config_hash(pod), edited)

    def wait_until_delivered(self) -> None:
        for pod in self.space.pods():
            self.space.kubectl("exec", pod["metadata"]["name"], "--", "millrace", "drain", TIMEOUT)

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

    def test_a_service_is_edited_and_restarted_under_load(self) -> None:
        space = self.namespace("service")
        self.add_volumes(2)
        self.assertNotIn("TRIAL", space.release({"config": config("service")}))
        application = start_application_pod(space)
        keep_alive = KeepAliveSender(http.client.HTTPConnection(space.service_address(), timeout=60), {})
        self.addCleanup(keep_alive.finish)
        pods = space.pods()
        editions = {self.next_event(application): "first"}

        self.edit_validly_and_then_not("millrace", pods)
        editions[self.next_event(application)] = "edited"

        # The ConfigMap is still invalid, so the new pods start from the copy on their volumes.
        space.restart("statefulset/millrace")
        editions[self.next_event(application)] = "edited"

        pods = space.pods()
        space.release({"config": config("service", edition="upgraded")}, "--force-conflicts")
        wait_for("the upgrade", lambda: all(scrape(pod)["config_last_reload_successful"] for pod in pods))
        with self.assertRaisesRegex(CommandFailed, "statik"):
            space.release({"config": config("service", kind="statik")})
        self.assertNotIn("statik", space.get("configmap/millrace")["data"]["millrace.yaml"])
        with self.assertRaisesRegex(CommandFailed, "this release has sinks"):
            space.release({})
        editions[self.next_event(application)] = "upgraded"
        self.assertEqual(uids(space.pods()), uids(pods))
        self.assertEqual([pod["status"]["containerStatuses"][0]["restartCount"] for pod in space.pods()], [0, 0])

        space.kubectl("delete", "pod/app", "--wait=false")
        outcomes = application.finish() + keep_alive.finish()
        self.wait_until_delivered()
        for metrics in map(scrape, pods):
            self.assertGreater(metrics['received_events_total{source="http"}'], 0)
            written = metrics['sink_events_total{outcome="written",sink="events"}']
            self.assertEqual(written, metrics['received_events_total{source="http"}'])
        stored = self.assert_stored_once(outcomes)
        self.assertEqual({name: stored[name]["edition"] for name in editions}, editions)

    def test_a_sidecar_starts_first_is_edited_and_stops_last(self) -> None:
        space = self.namespace("sidecar")
        charts = shutil.copytree(PROJECT / "helm", Path(self.enterContext(tempfile.TemporaryDirectory()), "helm"))
        run("helm", "dependency", "update", "--skip-refresh", charts / "sample-app")
        values = {"image": BUSYBOX, "pause": PAUSE_SECONDS, "millrace": {"image": IMAGE, "config": config("sidecar")}}
        space.helm("install", "shop", charts / "sample-app", "-f-", "--wait", TIMEOUT, stdin=json.dumps(values))
        selector = "app.kubernetes.io/name=sample-app"
        [pod] = space.pods(selector)
        first = space.follow(pod["metadata"]["name"], "app")
        editions = {self.next_event(first): "first"}
        with self.assertRaises(ConnectionRefusedError):
            request(f"http://{pod['status']['podIP']}:5140", one_event("from outside"))
        with self.assertRaisesRegex(CommandFailed, "No such file"):
            space.kubectl("exec", pod["metadata"]["name"], "-c", "app", "--", "ls", "/var/run/secrets/kubernetes.io")

        self.edit_validly_and_then_not("shop-millrace", [pod])
        editions[self.next_event(first)] = "edited"
        self.assertGreater(scrape(pod)['sink_events_total{outcome="written",sink="events"}'], 0)
        self.edit("shop-millrace", "type: statik", "type: static")

        space.restart("deployment/shop")
        [pod] = space.pods(selector)
        second = space.follow(pod["metadata"]["name"], "app")
        editions[self.next_event(second)] = "edited"
        space.helm("uninstall", "shop")
        lives = [first.finish(), second.finish()]
        self.assertEqual([(lines[0][-2:], lines[-1][-5:]) for lines in lives], [("-1", "-last")] * 2)
        stored = self.assert_stored_once(lives[0] + lives[1])
        self.assertEqual({name: stored[name]["edition"] for name in editions}, editions)

    def test_scaling_down_reports_a_backlog_and_an_upgrade_delivers_it(self) -> None:
        space = self.namespace("scaling")
        self.add_volumes(2)
        values: dict[str, Any] = {"shutdown": {"delaySeconds": 0, "timeoutSeconds": 1}}
        space.release(values | {"config": config("scaling", NO_GATEWAY)})
        with self.assertRaisesRegex(CommandFailed, "millrace-test"):
            space.helm("test", "millrace", TIMEOUT)
        self.assertIn(NO_GATEWAY["thrift"], space.kubectl("logs", "millrace-test", "--container", "validate"))
        outcomes = []
        for pod in space.pods():
            self.assertEqual(
                request(f"http://{pod['status']['podIP']}:5140", one_event(pod["metadata"]["name"]))[0], 200
            )
            outcomes.append(f"acknowledged {pod['metadata']['name']}")

        leaving = space.follow("millrace-1", "millrace")
        space.kubectl("scale", "statefulset/millrace", "--replicas=1")
        self.assertRegex("\n".join(leaving.finish()), r'events remain in the spool.*"events":1')

        values |= {"replicaCount": 1, "validation": {"hooks": []}}
        with self.assertRaisesRegex(CommandFailed, "post-upgrade(?s:.*)millrace-drain-1"):
            space.release(values | {"config": config("scaling", NO_GATEWAY)}, "--wait=hookOnly", "--timeout=10s")
        notes = space.release(values | {"config": config("scaling")})
        self.assertIn("millrace-data-millrace-1", notes)
        self.wait_until_delivered()
        self.assert_stored_once(outcomes)

    def test_a_deployment_with_tls_tokens_and_kerberos_rolls_under_load(self) -> None:
        space = self.namespace("secure")
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        certificate, key = directory / "tls.crt", directory / "tls.key"
        run(
            *"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=millrace".split(), "-out", certificate, "-keyout", key
        )
        space.kubectl("create", "secret", "tls", "certificate", "--cert", certificate, "--key", key)
        space.kubectl("create", "secret", "generic", "tokens", "--from-literal=tokens=letmein")
        space.kubectl("create", "secret", "generic", "keytab", f"--from-file=keytab={os.environ['HBASE_KEYTAB']}")

        # The KDC listens on loopback only.
        krb5_conf = Path(os.environ["KRB5_CONFIG"]).read_text()
        [kdc] = re.findall(r"kdc = (127\S+)", krb5_conf)
        relay = self.enterContext(subprocess.Popen(["socat", f"TCP-LISTEN:88,bind={NODE_IP},fork", f"TCP:{kdc}"]))
        self.addCleanup(relay.kill)

        kerberos = {"serverPrincipal": os.environ["HBASE_SERVER_PRINCIPAL"]}
        as_distributed = "includedir /etc/krb5.conf.d/\n" + krb5_conf.replace(kdc, NODE_IP)
        values = {
            "config": config("secure", {"zookeeper": os.environ["HBASE_ZOOKEEPER"], "kerberos": kerberos}),
            "persistence": {"enabled": False},
            "autoscaling": {"enabled": True, "minReplicas": 1},
            "tls": {"secretName": "certificate"},
            "auth": {"secretName": "tokens"},
            "kerberos": {"secretName": "keytab", "krb5Conf": as_distributed},
        }
        space.release(values)
        space.helm("test", "millrace", TIMEOUT)

        trust = ssl.create_default_context(cafile=certificate)
        trust.check_hostname = False
        address = space.service_address()
        stranger = KeepAliveSender(http.client.HTTPSConnection(address, timeout=60, context=trust), {})
        self.assertRegex(stranger.finish()[0], "^failed 401")
        token = {"Authorization": "Bearer letmein"}
        sender = KeepAliveSender(http.client.HTTPSConnection(address, timeout=60, context=trust), token)
        self.addCleanup(sender.finish)
        space.restart("deployment/millrace")
        # No wait for the spool: under `ack: hbase`, a 200 means that the row is there.
        self.assert_stored_once(sender.finish())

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


if __name__ == "__main__":
    unittest.main()
