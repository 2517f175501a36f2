"""The manual's commands for Kubernetes, as a reader runs them."""

import os
import socket
import tempfile
from pathlib import Path

from cluster import IMAGE, ClusterTest
from configs import GATEWAY
from harness import PROJECT, guide_command, run


class Guides(ClusterTest):
    def follow(self, page: str, namespace: str) -> None:
        self.namespace(namespace)
        directory = self.enterContext(tempfile.TemporaryDirectory())
        kubeconfig = Path(directory, "kubeconfig")
        kubeconfig.write_text(Path(os.environ["KUBECONFIG"]).read_text())
        run("kubectl", f"--kubeconfig={kubeconfig}", "config", "set-context", "--current", f"--namespace={namespace}")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        replacements = {
            "REGISTRY/millrace": IMAGE["repository"],
            "hbase-thrift:9090": GATEWAY["thrift"],
            "table: events": f"table: {namespace}",
            "columnFamily: d": "columnFamily: event",
            "localhost:5140": f"localhost:{port}",
            "service/millrace 5140": f"service/millrace {port}:5140",
        }
        run("env", f"KUBECONFIG={kubeconfig}", *guide_command(PROJECT / page, replacements))

    def test_the_readme(self) -> None:
        self.follow("README.md", "readme")
        self.assertEqual(len(self.space.pods()), 1)

    def test_the_kubernetes_guide(self) -> None:
        self.add_volumes(2)
        self.follow("docs/guides/kubernetes.md", "guide")
        self.assertEqual(self.space.get("statefulset/millrace")["status"]["readyReplicas"], 2)
