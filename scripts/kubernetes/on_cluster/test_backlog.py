"""A backlog, through the life of a release."""

from typing import Any

from cluster import TIMEOUT, ClusterTest
from configs import NODE_IP, config, one_event
from harness import CommandFailed, request

NO_GATEWAY = {"thrift": f"{NODE_IP}:9"}


class Backlog(ClusterTest):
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
