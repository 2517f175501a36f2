"""Dead letters of pods that have no volume."""

import http.client
import json
import random
import threading
from collections import Counter
from typing import Any

from cluster import TIMEOUT, ClusterTest
from configs import config
from harness import request, wait_for
from senders import install_sample_app

PODS_TO_DELETE = 6


def strict_config(table: str) -> dict[str, Any]:
    """An event whose `size` is not a number is a dead letter, until the column's type is changed to text."""
    strict: dict[str, Any] = config(table) | {"deadLetters": {"table": f"{table}_letters"}}
    strict["sinks"]["events"]["serializer"]["columns"]["event:size"] = {"value": "%{size}", "type": "long"}
    return strict


def batch(names: list[str]) -> str:
    """Those named letter-... become dead letters."""
    headers = [{"id": name, "size": "large" if name.startswith("letter-") else "1"} for name in names]
    return json.dumps([{"headers": each, "body": "hello"} for each in headers])


class Letters(ClusterTest):
    def count_letters(self, pod: str) -> int:
        return len(self.space.millrace(pod, "dead-letters", "list", "--json").splitlines())

    def mend_and_replay(self, config_map: str, pod: str) -> None:
        self.space.edit(config_map, "type: long", "type: text")
        self.space.wait_for_log(pod, "configuration reloaded")
        self.space.millrace(pod, "dead-letters", "replay")
        self.space.millrace(pod, "drain", TIMEOUT)
        wait_for("the letters to go", lambda: self.count_letters(pod) == 0)

    def test_a_sidecars_letters_outlive_its_pod(self) -> None:
        space, selector = self.namespace("letters"), "app.kubernetes.io/name=sample-app"
        by_default = strict_config("letters")
        del by_default["deadLetters"]
        # The application's own events come to a port that nobody listens on.
        by_default["sources"]["http"]["listen"] = 6000
        install_sample_app(space, {"config": by_default})
        first = space.pods(selector)[0]["metadata"]["name"]
        names = [f"event-{number}" for number in range(7)] + [f"letter-{number}" for number in range(4)]
        space.kubectl("exec", first, "-c", "app", "--", "wget", "-qO-", "--post-data", batch(names), "127.0.0.1:6000")
        space.kubectl("delete", "pod", first, "--now", TIMEOUT)

        space.kubectl("wait", "--for=condition=Ready", "pod", "--selector", selector, TIMEOUT)
        second = space.pods(selector)[0]["metadata"]["name"]
        self.assertIn("millrace_dead_letters", space.millrace(second, "status", "--json"))
        self.assertEqual(self.count_letters(second), 4)
        self.mend_and_replay("shop-millrace", second)
        self.assert_stored_once([f"acknowledged {name}" for name in names])

    def test_deleting_pods_at_random_under_load_loses_and_repeats_nothing(self) -> None:
        space = self.namespace("deleting")
        space.release({"config": strict_config("deleting"), "persistence": {"enabled": False}, "replicaCount": 3})
        url, stopping = f"http://{space.service_address()}", threading.Event()
        self.addCleanup(stopping.set)
        acknowledged: list[str] = []
        unanswered: list[str] = []

        def send(sender: int) -> None:
            number = 0
            while not stopping.wait(0.2):
                number += 1
                names = [f"{kind}-{sender}-{number}" for kind in ["event", "other", "letter"]]
                try:
                    is_taken = request(url, batch(names))[0] == 200
                except (OSError, http.client.HTTPException):
                    is_taken = False
                (acknowledged if is_taken else unanswered).extend(names)

        senders = [threading.Thread(target=send, args=[sender], daemon=True) for sender in range(3)]
        for sender in senders:
            sender.start()
        for turn in range(PODS_TO_DELETE):
            enough = len(acknowledged) + 60
            wait_for("more events", lambda: len(acknowledged) > enough)
            running = wait_for("a pod", lambda: [pod for pod in space.pods() if pod["status"]["phase"] == "Running"])
            # Every other pod gets no time to finish what it has begun.
            grace = ["--now"] if turn % 2 else []
            space.kubectl("delete", "pod", random.choice(running)["metadata"]["name"], "--wait=false", *grace)
        enough = len(acknowledged) + 150
        wait_for("the last events", lambda: len(acknowledged) > enough)
        stopping.set()
        for sender in senders:
            sender.join()

        space.kubectl("rollout", "status", "deployment/millrace", TIMEOUT)
        self.mend_and_replay("millrace", space.pods()[0]["metadata"]["name"])
        stored = Counter(headers["id"] for headers in space.stored_headers())
        self.assertEqual([name for name in acknowledged if stored[name] != 1], [])
        self.assertEqual([name for name in unanswered if stored[name] > 1], [])
        self.notes.append(f"{len(acknowledged)} events acknowledged, each stored once; {len(unanswered)} were not")
