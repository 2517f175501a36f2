"""A backlog, through the life of a release."""

import json
import tempfile
from http.client import HTTPException
from pathlib import Path
from typing import Any

from cluster import DRAINING, TIMEOUT, ClusterTest, scrape, uids
from configs import QUICK_STOP, config
from harness import PROJECT, CommandFailed, run, wait_for

EARLIER_CHART = PROJECT / "tests/fixtures/chart-0.1.0.tar.gz"


class Backlog(ClusterTest):
    def stranded_volumes(self, pod: str) -> dict[str, Any]:
        volumes = json.loads(self.space.millrace(pod, "status", "--json"))["strandedVolumes"]
        return {volume["claim"]: volume["contents"] for volume in volumes}

    def test_scaling_down_delivers_it_and_a_volume_that_is_left_is_named(self) -> None:
        space, outage = self.namespace("scaling"), self.outage()
        self.add_volumes(3)
        values = QUICK_STOP | {"config": config("scaling", outage.hbase)}
        space.release(values | {"replicaCount": 3})
        outcomes = space.send_to_each_pod(2)
        space.kubectl("scale", "statefulset/millrace", "--replicas=1")
        space.wait_for_log("millrace-1", DRAINING)
        space.wait_for_log("millrace-2", DRAINING)

        # One pod is cut short, and the other delivers by itself.
        cut_short = space.get("pod/millrace-2")
        space.kubectl("delete", "pod/millrace-2", "--force")
        wait_for("the process to end", lambda: not is_running(cut_short), pause=1)
        outage.end()
        space.wait_until_gone("millrace-1")
        left = {"millrace-data-millrace-2": {"pending": 2, "deadLetters": 0}}
        wait_for("the status to name the volume", lambda: self.stranded_volumes("millrace-0") == left, pause=2)
        self.assertIn("millrace-data-millrace-2 holds 2 events", space.millrace("millrace-0", "status"))
        self.assertEqual(scrape(space.pods()[0])['stranded_volume{claim="millrace-data-millrace-2"}'], 1)

        space.release(values | {"replicaCount": 1})
        self.assert_stored_once(outcomes)
        self.assertEqual(space.get("jobs")["items"], [])
        wait_for("the status to clear", lambda: not self.stranded_volumes("millrace-0"), pause=2)

    def test_a_rollback_to_the_trial_delivers_it_to_hbase(self) -> None:
        space, outage = self.namespace("rollback"), self.outage()
        self.add_volumes(2)
        space.release(QUICK_STOP, "--wait=hookOnly")
        space.release(QUICK_STOP | {"config": config("rollback", outage.hbase)})
        outcomes = space.send_to_each_pod(150)
        space.helm("rollback", "millrace", "1")
        for pod in ["millrace-0", "millrace-1"]:
            space.wait_for_log(pod, DRAINING)
            space.wait_for_log(pod, "events for a real cluster")
        claims = ["millrace-data-millrace-0", "millrace-data-millrace-1"]
        wait_for("the trial's status", lambda: list(self.stranded_volumes("deployment/millrace")) == claims, pause=2)
        outage.end()
        space.wait_until_gone("millrace-0", "millrace-1")
        self.assert_stored_once(outcomes)

    def test_it_survives_manifests_that_are_rendered_without_their_values(self) -> None:
        space, outage = self.namespace("template"), self.outage()
        self.add_volumes(1)
        space.apply_template(QUICK_STOP | {"config": config("template", outage.hbase), "replicaCount": 1})
        space.kubectl("rollout", "status", "statefulset/millrace", TIMEOUT)
        self.assertEqual(space.kubectl("get", "pods,jobs", "-oname").split(), ["pod/millrace-0"])
        outcomes = space.send_to_each_pod(5)

        space.apply_template({"replicaCount": 0})
        space.wait_for_log("millrace-0", "events for a real cluster")
        space.restart("statefulset/millrace")
        space.wait_for_log("millrace-0", "events for a real cluster")
        outage.end()
        self.wait_until_delivered()
        self.assert_stored_once(outcomes)

    def test_an_upgrade_that_cannot_take_it_over_fails(self) -> None:
        space, outage = self.namespace("upgrade"), self.outage()
        self.add_volumes(1)
        values, accepted = QUICK_STOP | {"replicaCount": 1}, config("upgrade", outage.hbase)
        space.release(values | {"config": accepted})
        outcomes = space.send_to_each_pod(5)
        [pod] = space.pods()
        self.assertEqual(scrape(pod)["spool_limit_bytes"], 1536 << 20)

        sink = accepted["sinks"]["events"]
        refusals: list[tuple[dict[str, Any], str]] = [
            ({"config": accepted | {"sinks": {"renamed": sink}}}, "the sink events still has 5 events"),
            ({"config": accepted | {"spool": {"maxBytes": "50GiB"}}}, "does not fit its volume of 2Gi"),
            ({"config": accepted, "persistence": {"size": "50Gi"}}, "millrace-data-millrace-0 has 2Gi"),
        ]
        for change, reason in refusals:
            with self.assertRaisesRegex(CommandFailed, reason):
                space.release(values | change)
        self.assertEqual(scrape(pod)['config_reloads_total{outcome="failure"}'], 0)

        space.release(values | {"config": accepted | {"sinks": {"renamed": sink | {"renamedFrom": "events"}}}})
        outage.end()
        self.wait_until_delivered()
        self.assert_stored_once(outcomes)

    def test_it_is_delivered_after_an_uninstall_and_a_new_release_can_take_it_over(self) -> None:
        space, outage = self.namespace("uninstall"), self.outage()
        self.add_volumes(2)
        values = QUICK_STOP | {"config": config("uninstall", outage.hbase)}
        space.release(values)
        with self.assertRaisesRegex(CommandFailed, "millrace-test"):
            space.helm("test", "millrace", TIMEOUT)
        self.assertIn(outage.hbase["thrift"], space.kubectl("logs", "millrace-test", "--container", "validate"))
        outcomes, before = space.send_to_each_pod(5), uids(space.pods())
        space.helm("uninstall", "millrace")
        space.wait_for_log("millrace-0", DRAINING)
        space.wait_for_log("millrace-1", DRAINING)

        space.apply_template(values | {"replicaCount": 1})
        wait_for("a new pod on the first volume", lambda: set(uids(space.pods())) - set(before), pause=1)
        space.kubectl("wait", "--for=condition=Ready", "pod/millrace-0", TIMEOUT)
        outage.end()
        space.wait_until_gone("millrace-1")
        self.wait_until_delivered()
        self.assert_stored_once(outcomes)

    def test_an_upgrade_from_an_earlier_chart_loses_none_of_it(self) -> None:
        space, outage = self.namespace("earlier"), self.outage()
        self.add_volumes(2)
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        run("tar", "-C", directory, "-xf", EARLIER_CHART)
        values = QUICK_STOP | {"config": config("earlier", outage.hbase)}
        # With today's binary: building the earlier one takes too long. tests/server/stored_data.rs opens its files.
        space.release(values, chart=directory / "helm/millrace")
        outcomes = space.send_to_each_pod(20)

        # The second pod is removed before it has the new chart's settings, so its volume falls to the hook.
        space.release(values | {"replicaCount": 1}, "--no-hooks")
        outcomes += space.send_to_each_pod(5, "later")
        self.assertEqual(scrape(space.pods()[0])['sink_pending_events{sink="events"}'], 25)
        outage.end()
        space.release(values | {"replicaCount": 1})
        self.wait_until_delivered()
        self.assert_stored_once(outcomes)


def is_running(pod: Any) -> bool:
    try:
        return bool(scrape(pod))
    except (OSError, HTTPException):
        return False
