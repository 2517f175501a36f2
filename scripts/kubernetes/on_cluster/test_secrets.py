"""TLS, tokens and Kerberos from Secrets."""

import http.client
import os
import re
import ssl
import subprocess
import tempfile
from pathlib import Path

from cluster import TIMEOUT, ClusterTest
from configs import NODE_IP, config
from harness import run
from senders import KeepAliveSender


class Secrets(ClusterTest):
    def test_a_deployment_with_tls_tokens_and_kerberos_rolls_under_load(self) -> None:
        space = self.namespace("secure")
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        certificate, key = directory / "tls.crt", directory / "tls.key"
        run(
            *"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=millrace".split(), "-out", certificate, "-keyout", key
        )
        space.kubectl("create", "secret", "tls", "certificate", "--cert", certificate, "--key", key)
        space.kubectl("create", "secret", "generic", "tokens", "--from-literal=tokens=letmein")
        space.kubectl("create", "secret", "generic", "keytab", f"--from-file=keytab={os.environ['HBASE_KEYTAB']}")

        # The KDC listens on loopback only.
        krb5_conf = Path(os.environ["KRB5_CONFIG"]).read_text()
        [kdc] = re.findall(r"kdc = (127\S+)", krb5_conf)
        relay = self.enterContext(subprocess.Popen(["socat", f"TCP-LISTEN:88,bind={NODE_IP},fork", f"TCP:{kdc}"]))
        self.addCleanup(relay.kill)

        kerberos = {"serverPrincipal": os.environ["HBASE_SERVER_PRINCIPAL"]}
        as_distributed = "includedir /etc/krb5.conf.d/\n" + krb5_conf.replace(kdc, NODE_IP)
        values = {
            "config": config("secure", {"zookeeper": os.environ["HBASE_ZOOKEEPER"], "kerberos": kerberos}),
            "persistence": {"enabled": False},
            "autoscaling": {"enabled": True, "minReplicas": 1},
            "tls": {"secretName": "certificate"},
            "auth": {"secretName": "tokens"},
            "kerberos": {"secretName": "keytab", "krb5Conf": as_distributed},
        }
        space.release(values)
        space.helm("test", "millrace", TIMEOUT)

        trust = ssl.create_default_context(cafile=certificate)
        trust.check_hostname = False
        address = space.service_address()
        stranger = KeepAliveSender(http.client.HTTPSConnection(address, timeout=60, context=trust), {})
        self.assertRegex(stranger.finish()[0], "^failed 401")
        token = {"Authorization": "Bearer letmein"}
        sender = KeepAliveSender(http.client.HTTPSConnection(address, timeout=60, context=trust), token)
        self.addCleanup(sender.finish)
        space.restart("deployment/millrace")
        # No wait for the spool: under `ack: hbase`, a 200 means that the row is there.
        self.assert_stored_once(sender.finish())
