"""The admission webhook, as its guide sets it up."""

import json
from typing import Any

from cluster import BUSYBOX, IMAGE, ClusterTest, scrape
from configs import GATEWAY, QUICK_STOP
from harness import PROJECT, CommandFailed, guide_command, run, wait_for
from senders import RESTRICTED

GUIDE = PROJECT / "docs/guides/webhook.md"
APPLICATION = r"""
echo '{"id": "logged"}' >/var/log/shop/app.log
wget -q -O - --post-data '{"id": "posted"}' 127.0.0.1:5140
exec sleep 100000
"""


class Webhook(ClusterTest):
    def pod(self, name: str, annotations: dict[str, str]) -> dict[str, Any]:
        container = {"name": "app", "image": BUSYBOX, "command": ["sh", "-c", APPLICATION], "securityContext": RESTRICTED}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 2}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "annotations": annotations}, "spec": spec}

    def test_one_annotation_adds_the_sidecar_and_a_typo_is_refused(self) -> None:
        space = self.namespace("injected")
        pod = self.pod("shop", {})
        template = {"metadata": {"labels": {"app": "shop"}}, "spec": pod["spec"]}
        spec = {"selector": {"matchLabels": {"app": "shop"}}, "template": template}
        space.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "shop"}, "spec": spec})
        only_here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}}}
        values = {"mode": "webhook", "replicaCount": 1, "webhook": only_here, "image": IMAGE} | QUICK_STOP
        replacements = {
            "--set mode": f"-n injected --set-json '{json.dumps(values)}' --set mode",
            "REGISTRY/millrace": IMAGE["repository"],
            "kubectl ": "kubectl -n injected ",
            "hbase-thrift:9090": GATEWAY["thrift"],
            "table: logs": "table: injected",
        }
        self.addCleanup(space.helm, "uninstall", "millrace")
        run(*guide_command(GUIDE, replacements))
        wait_for("both events", lambda: sorted(row["id"] for row in space.stored_headers()) == ["logged", "posted"])
        [shop] = space.pods("millrace/injected")
        command = ["exec", shop["metadata"]["name"], "-c", "millrace", "--", "millrace", "status", "--json"]
        status = json.loads(space.kubectl(*command))
        self.assertEqual({source["ack"] for source in status["sources"]}, {"hbase"})
        self.assertIsNotNone(status["spool"]["deadLetterTable"])

        certificate = space.get("secret/millrace")["data"]
        space.release(values)
        self.assertEqual(space.get("secret/millrace")["data"], certificate)

        config_map = GUIDE.read_text().split("file=shop-millrace.yaml")[1].split("```")[0]

        def refusal(old: str, new: str) -> str:
            self.assertIn(old, config_map)
            try:
                space.kubectl("apply", "--dry-run=server", "-f-", stdin=config_map.replace(old, new))
                return ""
            except CommandFailed as error:
                return str(error)

        self.assertRegex(refusal("parse_json", "parse_jsn"), r"millrace\.yaml:\d+.*parse_jsn")
        self.assertIn("fails", refusal("{id: a1}", "{id: other}"))
        self.assertEqual(refusal("a1", "b2"), "")
        asked = {"millrace/sidecar": "missing"}
        with self.assertRaisesRegex(CommandFailed, "did you mean millrace/logs"):
            space.apply(self.pod("misspelt", asked | {"millrace/log": "/logs"}))
        space.apply(self.pod("unconfigured", asked))
        wait_for("the application with no ConfigMap", lambda: space.get("pod/unconfigured")["status"]["phase"] == "Running")
        self.assertEqual(scrape(space.get("pod/unconfigured"))["config_last_reload_successful"], 0)

        space.kubectl("scale", "deployment/millrace", "--replicas=0")
        wait_for("the webhook to end", lambda: not space.get("pods", "-l", "app.kubernetes.io/component=webhook")["items"])
        with self.assertRaisesRegex(CommandFailed, "failed calling webhook"):
            space.apply(self.pod("waits", asked))
        space.apply(self.pod("unaffected", {}))
        space.apply(self.pod("opted-out", {"millrace/sidecar": "False"}))
        self.assertEqual(refusal("parse_json", "parse_jsn"), "")
