"""The NetworkPolicy under kube-router, and the autoscaler with metrics-server. See test-kubernetes-addons."""

import os
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

from cluster import BUSYBOX, TIMEOUT, ClusterTest, Namespace
from configs import NODE_IP, QUICK_STOP, config, one_event
from harness import CommandFailed, request, run, wait_for
from hbase import hbase_tool

METRICS_SERVER_PORT = 4443


class Addons(ClusterTest):
    def start(self, *command: str) -> None:
        log = self.enterContext(Path(os.environ["HBASE_STATE"], f"{command[0]}.log").open("w"))
        process = self.enterContext(subprocess.Popen(command, stdout=log, stderr=log))
        self.addCleanup(process.kill)

    def test_the_network_policy_admits_only_whom_it_names(self) -> None:
        space, other = self.namespace("policy", "baseline"), Namespace("strangers", "baseline")
        self.addCleanup(other.kubectl, "delete", "namespace", other.name, "--wait=false")
        self.add_volumes(1)
        roles = ["--run-firewall=true", "--run-router=false", "--run-service-proxy=false", "--enable-cni=false"]
        self.start("kube-router", *roles, f"--kubeconfig={os.environ['KUBECONFIG']}", "--hostname-override=node1")

        outage = self.outage()
        accepted = config("policy", outage.hbase)
        accepted["sources"]["datagrams"] = {"type": "netcatudp", "port": 4444}
        monitors = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": other.name}}}]
        values = QUICK_STOP | {"replicaCount": 1, "networkPolicy": {"metricsFrom": monitors}}
        space.release(values | {"config": accepted})
        address = space.pods()[0]["status"]["podIP"]
        for each in [space, other]:
            each.kubectl("run", "client", f"--image={BUSYBOX}")
            each.kubectl("wait", "--for=condition=Ready", "pod/client", TIMEOUT)

        def reaches(client: Namespace, port: int, path: str = "") -> bool:
            try:
                return bool(
                    client.kubectl("exec", "client", "--", "timeout", "5", "wget", "-qO-", f"{address}:{port}/{path}")
                )
            except CommandFailed:
                return False

        def matrix() -> list[bool]:
            return [reaches(client, *target) for client in [space, other] for target in [(5140, ""), (5141, "metrics")]]

        wait_for("senders and monitors to reach their own ports alone", lambda: matrix() == [True, False, False, True])

        # The hook reaches the metrics port, so it finds the backlog.
        space.send_to_each_pod()
        with self.assertRaisesRegex(CommandFailed, "still has 1 events"):
            space.release(values | {"config": accepted | {"sinks": {"renamed": accepted["sinks"]["events"]}}})
        outage.end()
        # busybox's nc has no UDP, so datagrams come from its DNS client.
        for client in [other, space]:
            client.kubectl("exec", "client", "--", "sh", "-c", f"timeout 2 nslookup {client.name} {address}:4444; true")
        wait_for(
            "the datagram", lambda: len([cell for cell in hbase_tool("scan", "policy") if "event:body" in cell]) > 1
        )
        self.assertNotIn(other.name, "".join(hbase_tool("scan", "policy")))

    def start_metrics_server(self) -> None:
        """It runs on the node, behind a Service without a selector."""
        directory, kubeconfig = self.enterContext(tempfile.TemporaryDirectory()), os.environ["KUBECONFIG"]
        flags = [
            f"--{name}={kubeconfig}" for name in ["kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"]
        ]
        flags += [f"--cert-dir={directory}", f"--secure-port={METRICS_SERVER_PORT}", f"--bind-address={NODE_IP}"]
        flags += ["--authentication-skip-lookup", "--authorization-always-allow-paths=/*", "--metric-resolution=10s"]
        flags += ["--kubelet-insecure-tls", "--kubelet-preferred-address-types=InternalIP"]
        self.start("metrics-server", *flags, "--kubelet-request-timeout=5s")
        outside = {"type": "ExternalName", "externalName": NODE_IP}
        self.space.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "metrics"}, "spec": outside})
        service: dict[str, Any] = {"namespace": self.space.name, "name": "metrics", "port": METRICS_SERVER_PORT}
        spec = {"group": "metrics.k8s.io", "version": "v1beta1", "service": service, "insecureSkipTLSVerify": True}
        spec |= {"groupPriorityMinimum": 100, "versionPriority": 100}
        name = "v1beta1.metrics.k8s.io"
        self.space.apply(
            {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": name}, "spec": spec}
        )
        self.addCleanup(run, "kubectl", "delete", "apiservice", name)
        # This cluster's API server has no certificate with which to pass its callers' names on.
        rule = {"apiGroups": ["metrics.k8s.io"], "resources": ["pods"], "verbs": ["list"]}
        role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "metrics"}}
        self.space.apply(role | {"rules": [rule]})
        self.space.kubectl("create", "rolebinding", "metrics", "--role=metrics", "--user=system:anonymous")

    def test_the_autoscaler_adds_pods_under_load_and_an_upgrade_keeps_them(self) -> None:
        space = self.namespace("autoscaler")
        self.start_metrics_server()
        values = {
            "config": config("autoscaler"),
            "persistence": {"enabled": False},
            "autoscaling": {"enabled": True, "minReplicas": 1, "maxReplicas": 2},
            # The default target is four times the request.
            "resources": {"requests": {"cpu": "5m"}},
        }
        space.release(values)
        wait_for("a reading", lambda: "averageUtilization" in str(space.get("hpa/millrace")["status"]), pause=3)
        self.assertEqual(len(space.pods()), 1)

        url, stopping = f"http://{space.service_address()}", threading.Event()
        outcomes: list[str] = []

        def send() -> None:
            while not stopping.is_set():
                name = f"event-{len(outcomes)}"
                outcomes.append(f"{'acknowledged' if request(url, one_event(name))[0] == 200 else 'failed'} {name}")

        sender = threading.Thread(target=send, daemon=True)
        self.addCleanup(stopping.set)
        sender.start()
        wait_for("a second pod", lambda: space.get("deployment/millrace")["status"]["readyReplicas"] == 2, pause=3)
        space.release(values)
        self.assertEqual(space.get("deployment/millrace")["spec"]["replicas"], 2)
        stopping.set()
        sender.join()
        self.assert_stored_once(outcomes)
