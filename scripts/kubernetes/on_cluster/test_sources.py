"""The ports, Secrets and volumes that the chart derives from the sources."""

import os
import socket
from pathlib import Path
from typing import Any

from cluster import BUSYBOX, DRAINING, TIMEOUT, ClusterTest
from configs import GATEWAY, QUICK_STOP, one_event
from harness import request, wait_for
from senders import install_sample_app


def sinks(table: str, hbase: dict[str, str] = GATEWAY) -> dict[str, Any]:
    """The body is stored as if it were a header."""
    serializer = {"type": "template", "columns": {"headers:body": "%{body}"}, "headersFamily": "headers"}
    return {"events": {"hbase": hbase, "table": table, "serializer": serializer}}


class Sources(ClusterTest):
    def wait_for_bodies(self, bodies: list[str]) -> None:
        wait_for("the rows", lambda: {row["body"] for row in self.space.stored_headers()} >= set(bodies), pause=2)
        self.assertCountEqual([row["body"] for row in self.space.stored_headers()], bodies)

    def test_a_service_has_every_port_secret_and_claim_that_its_sources_name(self) -> None:
        space = self.namespace("sources")
        self.add_volumes(2)
        space.kubectl("create", "secret", "generic", "pepper", "--from-literal=key=sixteen-or-more-bytes-of-secret")
        wish = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        space.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "drop"}, "spec": wish})
        mask = {"type": "mask", "regex": "absent", "keyFile": "/var/run/secrets/millrace/pepper/key"}
        sources = {
            "http": {"interceptors": [mask]},
            "lines": {"type": "netcat", "port": 4444},
            "datagrams": {"type": "netcatudp", "port": 4444},
            "syslog": {"type": "syslogudp", "port": 514},
            "many": {"type": "multiport_syslogtcp", "ports": "601 602"},
            "agents": {"type": "avro", "port": 4545},
            "files": {"type": "spooldir", "spoolDir": "/mnt/claims/drop"},
        }
        space.release(QUICK_STOP | {"config": {"sources": sources, "sinks": sinks("sources")}, "replicaCount": 1})
        space.helm("test", "millrace", TIMEOUT)

        address = space.service_address()
        self.assertEqual(request(f"http://{address}", one_event("http"))[0], 200)
        tcp, udp, syslog = socket.SOCK_STREAM, socket.SOCK_DGRAM, "<13>Jan  1 00:00:00 host "
        ports = [(tcp, 4444, ""), (udp, 4444, ""), (udp, 514, syslog), (tcp, 601, syslog), (tcp, 602, syslog)]
        bodies = [f"{kind.name}-{port}" for kind, port, _ in ports]
        for (kind, port, head), body in zip(ports, bodies):
            with socket.socket(type=kind) as sender:
                sender.connect((address.split(":")[0], port))
                sender.sendall(f"{head}{body}{'' if head and kind == udp else chr(10)}".encode())
        volume = space.get("persistentvolume", space.get("pvc/drop")["spec"]["volumeName"])
        Path(volume["spec"]["local"]["path"], "upload").write_text("from a file\n")
        self.wait_for_bodies(["hello", "from a file", *bodies])

    def test_a_sidecar_shares_the_directory_that_it_tails(self) -> None:
        space = self.namespace("tailing")
        sources = {"app": {"type": "taildir", "filegroups": {"app": r"/var/log/shop/.*\.log"}}}
        # Leaves the application's own requests unanswered.
        install_sample_app(
            space, {"config": {"sources": sources | {"http": {"listen": 6000}}, "sinks": sinks("tailing")}}
        )
        space.kubectl("exec", "deployment/shop", "-c", "app", "--", "sh", "-c", "echo paid >/var/log/shop/a.log")
        self.wait_for_bodies(["paid"])

    def test_a_daemonset_tails_the_containers_of_its_node_and_delivers_after_an_uninstall(self) -> None:
        space = self.namespace("node", "privileged")
        outage = self.outage()
        values: dict[str, Any] = {"mode": "daemonset", "daemonSet": {"dataRoot": f"{os.environ['HBASE_STATE']}/nodes"}}
        space.release(QUICK_STOP | values | {"config": {"sinks": sinks("node", outage.hbase)}})

        # The runtime cuts a line of over 16 KiB into parts.
        script = "echo first; echo warning >&2; printf '%020000d\\n' 7; "
        script += "until [ -f /next ]; do sleep 0.2; done; echo second"
        space.kubectl("run", "shop", f"--image={BUSYBOX}", "--restart=Never", "--", "sh", "-c", script)
        space.kubectl("wait", "--for=condition=Ready", "pod/shop", TIMEOUT)
        space.restart("daemonset/millrace")
        space.kubectl("exec", "shop", "--", "touch", "/next")
        pod = space.pods()[0]["metadata"]["name"]
        wait_for("the last line", lambda: '"second"' in space.millrace(pod, "spool", "export"), pause=2)
        space.helm("uninstall", "millrace")
        space.wait_for_log(pod, DRAINING)
        outage.end()
        space.wait_until_gone(pod)

        rows = [row for row in space.stored_headers() if (row["namespace"], row["pod"]) == ("node", "shop")]
        expected = [("first", "stdout"), ("warning", "stderr"), (f"{7:020000}", "stdout"), ("second", "stdout")]
        self.assertCountEqual([(row["body"], row["stream"]) for row in rows], expected)
        self.assertEqual({row["container"] for row in rows}, {"shop"})
