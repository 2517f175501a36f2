"""Configurations and events for the cluster tests."""

import json
import os
from typing import Any

NODE_IP = os.environ["NODE_IP"]
GATEWAY = {"thrift": os.environ["HBASE_THRIFT"]}
QUICK_STOP = {"shutdown": {"delaySeconds": 0, "timeoutSeconds": 1}}


def config(table: str, hbase: dict[str, Any] = GATEWAY, edition: str = "first", kind: str = "static") -> dict[str, Any]:
    """Rows are keyed by millrace's own id, so an event that is stored twice shows as two rows."""
    serializer = {"type": "template", "columns": {"event:body": "%{body}"}, "headersFamily": "headers"}
    return {
        "sources": {"http": {"interceptors": [{"type": kind, "key": "edition", "value": edition}]}},
        "sinks": {"events": {"hbase": hbase, "table": table, "serializer": serializer}},
    }


def one_event(name: str) -> str:
    return json.dumps([{"headers": {"id": name}, "body": "hello"}])
