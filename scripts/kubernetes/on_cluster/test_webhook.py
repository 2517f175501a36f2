"""The admission webhook, on the manifests that its guide shows."""

import json
import re
from typing import Any

from cluster import BUSYBOX, ClusterTest, scrape
from configs import GATEWAY, QUICK_STOP
from harness import PROJECT, CommandFailed, wait_for

APPLICATION = r"""
echo '{"id": "logged"}' >/var/log/shop/app.log
wget -q -O - --post-data '{"id": "posted"}' 127.0.0.1:5140
exec sleep 100000
"""


class Webhook(ClusterTest):
    def pod(self, name: str, annotations: dict[str, str]) -> dict[str, Any]:
        security = {
            "runAsUser": 1000,
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        }
        container = {"name": "app", "image": BUSYBOX, "command": ["sh", "-c", APPLICATION], "securityContext": security}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 2}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "annotations": annotations}, "spec": spec}

    def test_one_annotation_adds_the_sidecar_and_a_typo_is_refused(self) -> None:
        space = self.namespace("injected")
        only_here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}}}
        values = {"mode": "webhook", "replicaCount": 1, "webhook": only_here} | QUICK_STOP
        space.release(values)
        self.addCleanup(space.helm, "uninstall", "millrace")
        certificate = space.get("secret/millrace")["data"]
        space.release(values)
        self.assertEqual(space.get("secret/millrace")["data"], certificate)

        config_map, template = re.findall(r"```yaml\n(.*?)```", (PROJECT / "docs/guides/webhook.md").read_text(), re.S)
        config_map = config_map.replace("hbase-thrift:9090", GATEWAY["thrift"]).replace("table: logs", "table: injected")

        def refusal(old: str, new: str) -> str:
            self.assertIn(old, config_map)
            try:
                space.kubectl("apply", "--dry-run=server", "-f-", stdin=config_map.replace(old, new))
                return ""
            except CommandFailed as error:
                return str(error)

        # Until the Service routes, everything is let through.
        self.assertRegex(wait_for("a refusal", lambda: refusal("parse_json", "parse_jsn")), r"millrace\.yaml:\d+.*parse_jsn")
        self.assertIn("fails", refusal("{id: a1}", "{id: other}"))
        space.kubectl("apply", "-f-", stdin=config_map)

        asked = dict(re.findall(r"(millrace/\S+): (\S+)", template))
        with self.assertRaisesRegex(CommandFailed, "did you mean millrace/logs"):
            space.apply(self.pod("misspelt", asked | {"millrace/log": "/logs"}))
        space.apply(self.pod("shop", asked))
        space.apply(self.pod("unconfigured", asked | {"millrace/sidecar": "missing"}))
        wait_for("both events", lambda: sorted(row["id"] for row in space.stored_headers()) == ["logged", "posted"])
        status = json.loads(space.kubectl("exec", "shop", "-c", "millrace", "--", "millrace", "status", "--json"))
        self.assertEqual({source["ack"] for source in status["sources"]}, {"hbase"})
        self.assertIsNotNone(status["spool"]["deadLetterTable"])
        self.assertEqual(len(space.pods("millrace/injected")), 2)
        wait_for("the application with no ConfigMap", lambda: space.get("pod/unconfigured")["status"]["phase"] == "Running")
        self.assertEqual(scrape(space.get("pod/unconfigured"))["config_last_reload_successful"], 0)

        space.kubectl("scale", "deployment/millrace", "--replicas=0")
        wait_for("the webhook to end", lambda: not space.get("pods", "-l", "app.kubernetes.io/component=webhook")["items"])
        with self.assertRaisesRegex(CommandFailed, "failed calling webhook"):
            space.apply(self.pod("waits", asked))
        space.apply(self.pod("unaffected", {}))
        space.apply(self.pod("opted-out", {"millrace/sidecar": "False"}))
        self.assertEqual(refusal("parse_json", "parse_jsn"), "")
