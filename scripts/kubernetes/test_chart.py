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


def render(values: dict[str, Any], apis: str = "batch/v1/Job") -> dict[str, Any]:
    """The manifests, by kind/name."""
    manifests = run("helm", "template", "millrace", CHART, "-f-", f"--api-versions={apis}", stdin=json.dumps(values))
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in parse(manifests)}


def pod_of(manifests: dict[str, Any], workload: str = "StatefulSet/millrace") -> Any:
    return manifests[workload]["spec"]["template"]["spec"]


def variables_of(pod: Any) -> dict[str, str]:
    return {variable["name"]: variable.get("value") for variable in pod["containers"][0]["env"]}


def volumes_by_path(pod: Any) -> dict[str, Any]:
    volumes = {volume.pop("name"): volume for volume in pod["volumes"]}
    return {mount["mountPath"]: volumes[mount["name"]] for mount in pod["containers"][0]["volumeMounts"]}


def ports_of(manifests: dict[str, Any]) -> list[str]:
    """The Service's, which must also be the pod's and the policy's."""
    ports = manifests["Service/millrace"]["spec"]["ports"]
    pairs = [(port["port"], port["protocol"]) for port in ports]
    admitted = manifests["NetworkPolicy/millrace"]["spec"]["ingress"][0]["ports"]
    opened = pod_of(manifests)["containers"][0]["ports"][:-1]
    assert [(port["port"], port["protocol"]) for port in admitted] == pairs
    assert [(port["containerPort"], port["protocol"]) for port in opened] == pairs
    return [f"{port['name']} {port['port']}/{port['protocol']}" for port in ports]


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
        self.assertEqual(ports_of(moved), ["web 6000/TCP"])

    def test_each_type_of_source_gets_its_ports(self) -> None:
        sources = {
            "web": None,
            "lines": {"type": "netcat", "Port": "4444"},
            "numbers": {"type": "seq"},
            "host_only": {"listen": "10.0.0.1:6000"},
            "many": {"type": "multiport_syslogtcp", "ports": "601 602"},
            "listed": {"type": "org.apache.flume.source.MultiportSyslogTCPSource", "ports": [603, 604]},
            "udp": {"type": "org.apache.flume.source.SyslogUDPSource", "port": 4444},
        }
        manifests = render({"config": {"sources": sources, "sinks": {"log": {"type": "logger"}}}})
        expected = (
            "host-only 6000/TCP,lines 4444/TCP,listed-603 603/TCP,listed-604 604/TCP,many-601 601/TCP,many-602 602/TCP"
        )
        self.assertEqual(ports_of(manifests), [*expected.split(","), "udp 4444/UDP", "web 5140/TCP"])
        self.assertIn("sysctls", pod_of(manifests)["securityContext"])

    def test_the_ports_of_a_config_file_are_read_from_it(self) -> None:
        lines = [
            "a.sources.u.type=syslogudp",
            "a.sources.u.port : 5514",
            "# a.sources.x.port = 1",
            "b.sources.y.port = 2",
        ]
        lines += ["a.sources.v.type = avro", "a.sources.v.port = ${PORT}"]
        config_file = {"name": "flume.conf", "agent": "a", "ports": {"v": 4545}}
        manifests = render({"files": {"flume.conf": "\r\n".join(lines)}, "configFile": config_file})
        self.assertEqual(ports_of(manifests), ["u 5514/UDP", "v 4545/TCP"])
        manifests = render({"files": {"my.yaml": "sources: {web: {listen: 6000}}"}, "configFile": {"name": "my.yaml"}})
        self.assertEqual(ports_of(manifests), ["web 6000/TCP"])

    def test_secrets_and_directories_follow_from_the_configuration(self) -> None:
        kafka = {
            "type": "kafka",
            "kafka": {"consumer": {"ssl.truststore.location": "/var/run/secrets/millrace/ca/ca.pem"}},
        }
        sources = {
            "topic": kafka,
            "dropped": {"type": "spooldir", "spoolDir": "/mnt/claims/uploads/new"},
            "mounted": {"type": "exec", "command": "tail -F /logs/app.log"},
        }
        own = {
            "extraVolumes": [{"name": "own", "nfs": {}}],
            "extraVolumeMounts": [{"name": "own", "mountPath": "/logs/"}],
        }
        manifests = render({"config": {"sources": sources, "sinks": SINKS}, "replicaCount": 1} | own)
        pod = pod_of(manifests)
        pod["volumes"].append({"name": "millrace-data"})
        volumes = volumes_by_path(pod)
        self.assertEqual(volumes["/var/run/secrets/millrace/ca"]["secret"]["secretName"], "ca")
        self.assertEqual(volumes["/mnt/claims/uploads"], {"persistentVolumeClaim": {"claimName": "uploads"}})
        self.assertNotIn("/logs", volumes)
        self.assertEqual(
            volumes_by_path(pod_of(manifests, "Job/millrace-validate"))["/mnt/claims/uploads"], {"emptyDir": {}}
        )

    def test_tls_and_the_keytab_reach_all_that_can_take_them(self) -> None:
        sinks = {"mine": SINKS["mine"] | {"failover": [{"hbase": {"zookeeper": "west", "kerberos": {}}}]}}
        secrets = {"tls": {"secretName": "certificate"}, "kerberos": {"secretName": "keytab"}}
        config = config_of(
            render({"config": {"sources": {"a": {"type": "avro", "port": 4545}}, "sinks": sinks}} | secrets)
        )
        self.assertIn("certFile", config["sources"]["a"]["tls"])
        self.assertIn("keytab", config["sinks"]["mine"]["failover"][0]["hbase"]["kerberos"])

    def test_millrace_is_told_what_its_disk_is(self) -> None:
        cases: list[tuple[dict[str, Any], str, str | None, str | None]] = [
            ({"persistence": {"size": "1.5Gi"}}, "StatefulSet", None, str(3 << 29)),
            ({"persistence": {"enabled": False}}, "Deployment", "true", None),
            ({"mode": "daemonset", "persistence": {"size": "5G"}}, "DaemonSet", "true", "5000000000"),
        ]
        for values, kind, *expected in cases:
            variables = variables_of(pod_of(render(REAL | values), f"{kind}/millrace"))
            self.assertEqual([variables.get(f"MILLRACE_{it}") for it in ["TEMPORARY_DISK", "VOLUME_SIZE"]], expected)

    def test_hooks_are_only_for_tools_that_run_them(self) -> None:
        self.assertIn("helm.sh/hook", json.dumps(render(REAL)))
        self.assertNotIn("helm.sh/hook", json.dumps(render(REAL, apis="v1")))

    def test_openshift_is_left_to_choose_the_user_and_group(self) -> None:
        self.assertIn("65532", json.dumps(render(REAL)))
        self.assertNotIn("65532", json.dumps(render(REAL, apis="batch/v1/Job,security.openshift.io/v1")))

    def test_a_source_that_does_not_listen_gets_no_service(self) -> None:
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
        manifests = render(REAL | {"shutdown": {"delaySeconds": 10, "timeoutSeconds": 100, "removalSeconds": 1000}})
        self.assertEqual(config_of(manifests)["shutdown"], {"delay": "10s", "timeout": "100s"})
        pod = pod_of(manifests)
        self.assertEqual(pod["terminationGracePeriodSeconds"], 1115)
        self.assertEqual(pod["containers"][0]["livenessProbe"]["terminationGracePeriodSeconds"], 115)

    def test_a_config_file_is_used_as_it_is(self) -> None:
        manifests = render(FLUME)
        self.assertEqual(manifests["ConfigMap/millrace"]["data"], FLUME["files"])
        container = manifests["StatefulSet/millrace"]["spec"]["template"]["spec"]["containers"][0]
        self.assertIn({"name": "MILLRACE_CONFIG", "value": "/etc/millrace/flume.conf"}, container["env"])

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
            (with_source({"type": "syslogudp", "port": 514}, tls={"secretName": "tls"}), "leave this port open"),
            (with_source({"type": "taildir", "filegroups": {"a": "/logs/.*"}}), "/logs, where nothing is mounted"),
            (with_source({"type": "spooldir", "spoolDir": "/mnt/claims/a"}), "replicaCount: 1"),
            ({"config": {"sinks": SINKS, "spool": {"maxBytes": "50 GiB"}}}, "50 GiB does not fit its volume of 2Gi"),
            ({"config": {"sinks": SINKS, "spool": {"maxBytes": 3000000000}}}, "does not fit"),
            (REAL | {"autoscaling": {"enabled": True}}, "autoscaling needs"),
            (REAL | {"kerberos": {"secretName": "keytab"}}, "no sink has hbase.kerberos"),
            ({"tls": {"verifyClients": True}}, "needs tls.secretName"),
            ({"config": {"shutdown": {"timeout": "5m"}}}, "shutdown.timeoutSeconds"),
            ({"configFile": {"name": "flume.conf"}}, 'files has no "flume.conf"'),
            (FLUME | REAL, "not both"),
            (FLUME | temporary | {"files": {"flume.conf": "a.sources.r.ack = disk"}}, "could lose acknowledged events"),
            (FLUME | {"auth": {"secretName": "tokens"}}, "cannot change a configFile"),
        ]
        for values, cause in cases:
            with self.subTest(values), self.assertRaises(CommandFailed) as refusal:
                render(values)
            self.assertIn(cause, str(refusal.exception))


if __name__ == "__main__":
    unittest.main()
