"""Changes to the configuration, and restarts, under load."""

import http.client
import re
import time
from itertools import dropwhile
from typing import Any

from cluster import ClusterTest, config_hash, scrape, uids
from configs import config, one_event
from harness import CommandFailed, request, wait_for
from senders import KeepAliveSender, install_sample_app, start_application_pod


class Editing(ClusterTest):
    def edit_validly_and_then_not(self, config_map: str, pods: list[Any]) -> None:
        """Leaves the edition `edited` in force, and an invalid configuration in the ConfigMap."""
        for pod in pods:
            logs = ["logs", pod["metadata"]["name"], "--container", "millrace"]
            wait_for("the watch", lambda: "watching the ConfigMap" in self.space.kubectl(*logs))
        before = config_hash(pods[0])
        applied_at = time.monotonic()
        self.space.edit(config_map, "value: first", "value: edited")
        kubectl_time = time.monotonic() - applied_at
        wait_for("the edit to take effect", lambda: before not in map(config_hash, pods), pause=0.005)
        effect_time = time.monotonic() - applied_at
        self.notes.append(f"kubectl took {kubectl_time:.3f} s, in force after {effect_time:.3f} s")

        edited = config_hash(pods[0])
        self.space.edit(config_map, "type: static", "type: statik")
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

    def test_a_service_is_edited_and_restarted_under_load(self) -> None:
        space = self.namespace("service")
        self.add_volumes(2)
        self.assertNotIn("TRIAL", space.release({"config": config("service")}))
        application = start_application_pod(space)
        keep_alive = KeepAliveSender(http.client.HTTPConnection(space.service_address(), timeout=60), {})
        self.addCleanup(keep_alive.finish)
        pods = space.pods()
        editions = {application.next_event(): "first"}

        self.edit_validly_and_then_not("millrace", pods)
        editions[application.next_event()] = "edited"

        # The ConfigMap is still invalid, so the new pods start from the copy on their volumes.
        space.restart("statefulset/millrace")
        editions[application.next_event()] = "edited"

        pods = space.pods()
        space.release({"config": config("service", edition="upgraded")}, "--force-conflicts")
        wait_for("the upgrade", lambda: all(scrape(pod)["config_last_reload_successful"] for pod in pods))
        with self.assertRaisesRegex(CommandFailed, "statik"):
            space.release({"config": config("service", kind="statik")})
        self.assertNotIn("statik", space.get("configmap/millrace")["data"]["millrace.yaml"])
        with self.assertRaisesRegex(CommandFailed, "this release has sinks"):
            space.release({})
        editions[application.next_event()] = "upgraded"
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
        install_sample_app(space, {"config": config("sidecar")})
        selector = "app.kubernetes.io/name=sample-app"
        [pod] = space.pods(selector)
        first = space.follow(pod["metadata"]["name"], "app")
        editions = {first.next_event(): "first"}
        with self.assertRaises(ConnectionRefusedError):
            request(f"http://{pod['status']['podIP']}:5140", one_event("from outside"))
        with self.assertRaisesRegex(CommandFailed, "No such file"):
            space.kubectl("exec", pod["metadata"]["name"], "-c", "app", "--", "ls", "/var/run/secrets/kubernetes.io")

        self.edit_validly_and_then_not("shop-millrace", [pod])
        editions[first.next_event()] = "edited"
        self.assertGreater(scrape(pod)['sink_events_total{outcome="written",sink="events"}'], 0)

        # The new pod has no last good configuration. Its application starts all the same.
        space.restart("deployment/shop")
        [pod] = space.pods(selector)
        name = pod["metadata"]["name"]
        second = space.follow(name, "app")
        wait_for("a refused event", lambda: f"failed {name}-1" in second.lines())
        metrics = scrape(pod)
        self.assertEqual(metrics["config_last_reload_successful"], 0)
        self.assertEqual([series for series in metrics if series.startswith("config_info")], [])
        with self.assertRaisesRegex(CommandFailed, "no configuration to run(?s:.*)statik"):
            space.millrace(name, "status")
        wait_for("the Event", lambda: "no events are taken" in space.kubectl("describe", "pod", name))

        space.edit("shop-millrace", "type: statik", "type: static")
        wait_for("an event to be taken", lambda: second.lines()[-1].startswith("acknowledged"))
        self.assertEqual(space.pods(selector)[0]["status"]["initContainerStatuses"][0]["restartCount"], 0)
        editions[second.next_event()] = "edited"
        space.helm("uninstall", "shop")
        lives = [[line for line in log.finish() if not line.startswith("wget:")] for log in [first, second]]
        self.assertEqual([(lines[0][-2:], lines[-1][-5:]) for lines in lives], [("-1", "-last")] * 2)
        stored = self.assert_stored_once(
            [*lives[0], *dropwhile(lambda line: not line.startswith("acknowledged"), lives[1])]
        )
        self.assertEqual({name: stored[name]["edition"] for name in editions}, editions)
