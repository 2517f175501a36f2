"""Runs the cases in on_cluster/ side by side, on a real cluster and a real HBase. See test-kubernetes."""

import argparse
import os
import sys
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import BUSYBOX, IMAGE, ClusterTest
from harness import run
from hbase import warm_up_gateway

# A case mostly waits for Kubernetes.
CASES_AT_ONCE = 6


def cases_of(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from cases_of(item) if isinstance(item, unittest.TestSuite) else [item]


def passes(case: unittest.TestCase) -> bool:
    """Shows the state of the case's namespace if it fails, and then deletes that."""
    started, result = time.monotonic(), unittest.TestResult()
    case.run(result)
    problems = [text for _, text in result.errors + result.failures + result.skipped]
    if isinstance(case, ClusterTest) and hasattr(case, "space"):
        problems += [case.space.describe()] if problems else []
        case.space.kubectl("delete", "namespace", case.space.name, "--wait=false")
    notes = "; ".join([f"{time.monotonic() - started:.0f} s", *getattr(case, "notes", [])])
    print("\n".join([f"{'FAILED' if problems else 'ok'} {case.id()} ({notes})", *problems]), flush=True)
    return not problems


def load_images() -> None:
    """Also under the chart's default tags, which the guides use."""
    images: list[str] = ["ctr", "--namespace", "k8s.io", "images"]
    run(*images, "import", os.environ["MILLRACE_IMAGE_ARCHIVE"])
    run(*images, "tag", "--force", f"{IMAGE['repository']}:{IMAGE['tag']}", f"{IMAGE['repository']}:0.1.0")
    run(*images, "tag", "--force", BUSYBOX, "docker.io/library/busybox:1.37")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("-k", action="append", default=[], metavar="PART_OF_A_TEST_NAME")
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{part}*" for part in parser.parse_args().k] or None
    directory = Path(__file__).with_name(os.environ.get("CLUSTER_CASES", "on_cluster"))
    cases = list(cases_of(loader.discover(str(directory))))
    load_images()
    warm_up_gateway()
    with ThreadPoolExecutor(CASES_AT_ONCE) as pool:
        results = list(pool.map(passes, cases))
    print(f"{sum(results)} of {len(results)} cases passed")
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
