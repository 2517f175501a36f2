"""The HBase beside the cluster."""

import os
import socket
import struct
import subprocess
import threading
from functools import cache

from configs import NODE_IP
from harness import PATIENCE_SECONDS

TOOL_LOCK = threading.Lock()


@cache
def tool() -> "subprocess.Popen[str]":
    """One for all cases, since Java takes seconds to start. It ends with its input."""
    return subprocess.Popen(["hbase-tool", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def hbase_tool(*arguments: str) -> list[str]:
    with TOOL_LOCK:
        process, lines = tool(), []
        assert process.stdin and process.stdout
        print(*arguments, file=process.stdin, flush=True)
        while (line := process.stdout.readline()) != "ok\n":
            assert line and not line.startswith("failed "), line
            lines.append(line.rstrip("\n"))
        return lines


def warm_up_gateway() -> None:
    """Its first call to HBase can take longer than a sink waits. This is Thrift's getRow("hbase:meta", "x")."""
    fields = b"".join(struct.pack(">bhi", 11, id, len(text)) + text for id, text in [(1, b"hbase:meta"), (2, b"x")])
    host, port = os.environ["HBASE_THRIFT"].split(":")
    with socket.create_connection((host, int(port)), PATIENCE_SECONDS) as gateway:
        gateway.sendall(struct.pack(">Ii6si", 0x80010001, 6, b"getRow", 1) + fields + b"\0")
        assert gateway.recv(1)


class Outage:
    """An address of the Thrift gateway that refuses connections until `end`, while other cases go on using HBase."""

    def __init__(self) -> None:
        # Bound and not listening: the system gives the port to nobody else.
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.holder.bind((NODE_IP, 0))
        self.port = self.holder.getsockname()[1]
        self.hbase = {"thrift": f"{NODE_IP}:{self.port}"}
        self.relay: subprocess.Popen[bytes] | None = None

    def end(self) -> None:
        listen = f"TCP-LISTEN:{self.port},bind={NODE_IP},reuseaddr,fork"
        self.relay = subprocess.Popen(["socat", listen, f"TCP:{os.environ['HBASE_THRIFT']}"])

    def close(self) -> None:
        self.holder.close()
        if self.relay:
            self.relay.kill()
            self.relay.wait()
