"""What the chart renders, and which values it refuses. Needs helm and kubectl but no cluster. See render-manifests."""

import json
import unittest
from typing import Any

from harness import CHART, CommandFailed, json_values, run

SINKS = {"mine": {"hbase": {"thrift": "gateway"}, "table": "t", "columnFamily": "d"}}
REAL = {"config": {"sinks": SINKS}}
FLUME = {"files": {"flume.conf": "a.sources = r\n"}, "configFile": {"name": "flume.conf"}}


def parse(manifests: str) -> list[Any]:
    """kubectl is the YAML parser."""
    return json_values(run("kubectl", "annotate", "--local", "-f-", "-ojson", "parsed=true", stdin=manifests))


def render(values: dict[str, Any]) -> dict[str, Any]:
    """The manifests, by kind/name."""
    manifests = run("helm", "template", "millrace", CHART, "-f-", stdin=json.dumps(values))
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in parse(manifests)}


def config_of(manifests: dict[str, Any]) -> Any:
    return parse("apiVersion: v1\nkind: Config\n" + manifests["ConfigMap/millrace"]["data"]["millrace.yaml"])[0]


def with_source(source: dict[str, Any] | None, **more: Any) -> dict[str, Any]:
    return {"config": {"sources": {"web": source}, "sinks": SINKS}, **more}


class Chart(unittest.TestCase):
    def test_no_values_give_one_pod_on_the_embedded_store(self) -> None:
        manifests = render({})
        self.assertEqual(manifests["Deployment/millrace"]["spec"]["replicas"], 1)
        self.assertEqual(config_of(manifests)["sinks"]["events"]["hbase"], {"embedded": True})

    def test_given_sources_and_sinks_replace_those_of_the_trial(self) -> None:
        config = config_of(render(with_source({})))
        self.assertEqual((list(config["sources"]), config["sinks"]), (["web"], SINKS))

    def test_only_a_persistent_volume_acknowledges_from_disk(self) -> None:
        cases: list[tuple[dict[str, Any], str, list[str]]] = [
            ({}, "disk", ["StatefulSet"]),
            ({"persistence": {"enabled": False}}, "hbase", ["Deployment"]),
            ({"mode": "sidecar"}, "hbase", []),
            ({"mode": "sidecar", "sidecar": {"dataVolume": "mine"}}, "disk", []),
        ]
        for values, ack, workloads in cases:
            with self.subTest(values):
                manifests = render(REAL | values)
                self.assertEqual(config_of(manifests)["sources"]["http"]["ack"], ack)
                self.assertEqual(
                    [kind for kind in ["StatefulSet", "Deployment"] if f"{kind}/millrace" in manifests], workloads
                )

    def test_text_and_large_numbers_pass_untouched(self) -> None:
        texts = ["{{ .Release.Name }} %{id()} ${env:X:-y}", "^(\\S+) \\[\"'#: ", "007", "no", "1e3", "é\t", "a " * 99]
        source = {"maxRequestBytes": 16777216, "interceptors": [{"type": "static", "value": text} for text in texts]}
        files = {"a.conf": "morphlines: [{ id: @{x} {{ y }} }]\n---\n  indented \n\n", "z.txt": "\ufeffa\r\nb"}
        manifests = render(with_source(source, files=files))
        data = manifests["ConfigMap/millrace"]["data"]
        self.assertEqual(config_of(manifests)["sources"]["web"], source | {"ack": "disk"})
        self.assertIn("maxRequestBytes: 16777216\n", data["millrace.yaml"])
        self.assertEqual({name: data[name] for name in files}, files)
        self.assertEqual(manifests["ConfigMap/millrace-validate"]["data"], data)

    def test_a_new_port_changes_the_pods_and_a_new_interceptor_does_not(self) -> None:
        before, moved = render(with_source({})), render(with_source({"listen": ":6000"}))
        intercepted = render(with_source({"interceptors": [{"type": "host"}]}))
        self.assertEqual(before["StatefulSet/millrace"], intercepted["StatefulSet/millrace"])
        self.assertNotEqual(before["StatefulSet/millrace"], moved["StatefulSet/millrace"])
        self.assertEqual(moved["Service/millrace"]["spec"]["ports"], [{"name": "web", "port": 6000}])
        self.assertEqual(moved["NetworkPolicy/millrace"]["spec"]["ingress"][0]["ports"], [{"port": 6000}])

    def test_other_types_of_source_and_sink_get_only_the_ports_and_options_that_they_have(self) -> None:
        sources = {"web": None, "lines": {"type": "netcat", "port": 4444}, "numbers": {"type": "seq"}}
        manifests = render({"config": {"sources": sources, "sinks": {"log": {"type": "logger"}}}})
        ports = [{"name": "lines", "port": 4444}, {"name": "web", "port": 5140}]
        self.assertEqual(manifests["Service/millrace"]["spec"]["ports"], ports)

        manifests = render(with_source({"type": "seq"}, auth={"secretName": "tokens"}))
        self.assertEqual(config_of(manifests)["sources"]["web"], {"type": "seq", "ack": "disk"})
        self.assertNotIn("Service/millrace", manifests)
        self.assertTrue(all(rule["ports"] for rule in manifests["NetworkPolicy/millrace"]["spec"]["ingress"]))

    def test_an_empty_list_of_senders_does_not_admit_everybody(self) -> None:
        peers = render({"networkPolicy": {"ingestFrom": []}})["NetworkPolicy/millrace"]["spec"]["ingress"][0]["from"]
        self.assertEqual(
            [peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] for peer in peers], ["test"]
        )

    def test_the_grace_period_covers_the_stop(self) -> None:
        manifests = render(REAL | {"shutdown": {"delaySeconds": 10, "timeoutSeconds": 100}})
        self.assertEqual(config_of(manifests)["shutdown"], {"delay": "10s", "timeout": "100s"})
        pod = manifests["StatefulSet/millrace"]["spec"]["template"]["spec"]
        self.assertEqual(pod["terminationGracePeriodSeconds"], 115)

    def test_a_config_file_is_used_as_it_is(self) -> None:
        manifests = render(FLUME)
        self.assertEqual(manifests["ConfigMap/millrace"]["data"], FLUME["files"])
        container = manifests["StatefulSet/millrace"]["spec"]["template"]["spec"]["containers"][0]
        self.assertIn({"name": "MILLRACE_CONFIG", "value": "/etc/millrace/flume.conf"}, container["env"])

    def test_a_config_file_that_acknowledges_from_hbase_needs_no_volume(self) -> None:
        values = {"files": {"flume.conf": "a.sources.r.ack = hbase\n"}, "persistence": {"enabled": False}}
        self.assertIn("Deployment/millrace", render(FLUME | values))

    def test_a_hook_keeps_off_the_volume_of_a_sidecar(self) -> None:
        volume = {"name": "mine", "persistentVolumeClaim": {"claimName": "mine"}}
        manifests = render(REAL | {"mode": "sidecar", "sidecar": {"dataVolume": "mine"}, "extraVolumes": [volume]})
        volumes = manifests["Job/millrace-validate"]["spec"]["template"]["spec"]["volumes"]
        self.assertEqual([found for found in volumes if found["name"] == "mine"], [{"name": "mine", "emptyDir": {}}])

    def test_only_volumes_without_a_pod_are_drained(self) -> None:
        manifests = render(REAL | {"persistence": {"orphanOrdinals": [1, 2]}})
        self.assertEqual([name for name in manifests if "drain" in name], ["Job/millrace-drain-2"])

    def test_the_monitors_select_what_the_chart_makes(self) -> None:
        enabled = {part: {"enabled": True} for part in ["serviceMonitor", "prometheusRule", "dashboard"]}
        manifests = render({"monitoring": enabled})
        monitor, service = manifests["ServiceMonitor/millrace"]["spec"], manifests["Service/millrace-pods"]
        self.assertLessEqual(monitor["selector"]["matchLabels"].items(), service["metadata"]["labels"].items())
        self.assertEqual(monitor["endpoints"][0]["port"], service["spec"]["ports"][0]["name"])
        rules = parse("apiVersion: v1\nkind: Config\n" + (CHART / "monitoring/alerts.yaml").read_text())[0]
        self.assertEqual(manifests["PrometheusRule/millrace"]["spec"], {"groups": rules["groups"]})
        dashboard = manifests["ConfigMap/millrace-dashboard"]["data"]["millrace.json"]
        self.assertEqual(json.loads(dashboard), json.loads((CHART / "monitoring/dashboard.json").read_text()))

        sidecar = render({"mode": "sidecar", "monitoring": {"podMonitor": {"enabled": True}}})
        port = manifests["Deployment/millrace"]["spec"]["template"]["spec"]["containers"][0]["ports"][-1]
        self.assertEqual(sidecar["PodMonitor/millrace"]["spec"]["podMetricsEndpoints"][0]["port"], port["name"])

    def test_unsafe_or_mistaken_values_are_refused_with_the_cause(self) -> None:
        temporary = {"persistence": {"enabled": False}}
        cases: list[tuple[dict[str, Any], str]] = [
            ({"replicas": 3}, "replicas"),
            ({"mode": "daemon"}, "mode"),
            ({"config": {"sinks": {"mine": {"table": "t"}}}}, "hbase"),
            (with_source({"ack": "Disk"}) | temporary, "web has `ack: disk` on a temporary volume"),
            (with_source({"ack": "disk"}, mode="sidecar"), "sidecar.dataVolume"),
            (with_source({"listen": 5141}), "a port of its own"),
            (with_source({"type": "netcat", "port": 4444}, auth={"secretName": "tokens"}), "leave this port open"),
            (with_source({"listen": "${env:PORT}"}), "must know the port"),
            (with_source({"interceptors": [{"value": 2**53 + 1}]}), "config.sources.web.interceptors.0.value"),
            (REAL | {"autoscaling": {"enabled": True}}, "autoscaling needs"),
            (REAL | {"kerberos": {"secretName": "keytab"}}, "no sink has hbase.kerberos"),
            ({"tls": {"verifyClients": True}}, "needs tls.secretName"),
            ({"config": {"shutdown": {"timeout": "5m"}}}, "shutdown.timeoutSeconds"),
            ({"configFile": {"name": "flume.conf"}}, 'files has no "flume.conf"'),
            (FLUME | REAL, "not both"),
            (FLUME | temporary, "could lose acknowledged events"),
            (FLUME | {"auth": {"secretName": "tokens"}}, "cannot change a configFile"),
        ]
        for values, cause in cases:
            with self.subTest(values), self.assertRaises(CommandFailed) as refusal:
                render(values)
            self.assertIn(cause, str(refusal.exception))


if __name__ == "__main__":
    unittest.main()
