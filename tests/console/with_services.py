"""The console beside a real HBase and Kubernetes. `scripts/test-console services` runs this on the cluster's node."""

import os
import socket
import subprocess

from harness import ACCESS_LOGS, TYPED_CELLS, WRONG_DATES, ConsoleTest, log_line
from playwright.sync_api import expect
from server import CONFIG, Server


def run(*command: str, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def on_hbase(config: str, table: str) -> str:
    address = f"zookeeper: '{os.environ['HBASE_ZOOKEEPER']}'"
    return config.replace("embedded: true", address).replace("table: events", f"table: {table}")


def create(table: str) -> None:
    run("hbase-tool", "create", table, "log,headers")


class HBaseTest(ConsoleTest):
    def test_typed_cells_are_read_back_as_values(self) -> None:
        create("typed")
        self.serve(on_hbase(TYPED_CELLS, "typed"))
        self.expect_typed_cells()

    def test_a_replay_is_pending_until_hbase_has_it_and_its_rows_page(self) -> None:
        self.serve(on_hbase(WRONG_DATES, "late"))
        self.server.post(*[log_line(f"client-{number:02}") for number in range(25)])
        self.server.wait_for_reload(on_hbase(ACCESS_LOGS, "late"))
        self.visit("dead-letters")
        self.button("Replay all").click()
        expect(self.page.get_by_text("events has 25 events to go: the table late does not exist")).to_be_visible()

        create("late")
        expect(self.page.get_by_text("The queued events are written")).to_be_visible()
        self.assertEqual(run("hbase-tool", "count", "late").split()[0], "25")
        self.go_to("Rows")
        self.button("Next").click()
        expect(self.page.get_by_role("rowheader")).to_have_text([f"client-{number}" for number in range(20, 25)])

    def test_a_purge_of_the_letters_table_spares_those_that_a_sink_makes_meanwhile(self) -> None:
        create("strays")
        self.serve(on_hbase(ACCESS_LOGS, "strays") + "deadLetters: {table: letters}\n")
        self.purge_while_the_sink_makes_letters()
        self.go_to("Pipeline")
        expect(self.stage("Dead letters")).to_contain_text("Table letters")


class ConfigMapTest(ConsoleTest):
    def apply(self, files: dict[str, str]) -> None:
        keys = [f"--from-literal={name}={text}" for name, text in files.items()]
        manifest = run("kubectl", "create", "configmap", "millrace", *keys, "--dry-run=client", "--output=json")
        run("kubectl", "apply", "--filename=-", text=manifest)

    def test_the_playground_has_the_config_maps_version_and_its_copy_can_be_applied(self) -> None:
        # The files on disk stand for a mount that the kubelet has not renewed yet.
        self.apply({CONFIG: ACCESS_LOGS})
        self.serve(ACCESS_LOGS, variables={"MILLRACE_CONFIG_MAP": "millrace"})
        self.visit("playground")
        editor = self.textbox("File contents")
        expect(editor).to_have_value(ACCESS_LOGS)

        script = "function intercept(event) event.headers.shade = 'red' return event end"
        scripted = ACCESS_LOGS.replace("sinks:", "      - {type: lua, file: shade.lua}\nsinks:")
        self.apply({CONFIG: scripted, "shade.lua": script})
        expect(editor).to_have_value(scripted)
        self.textbox("Events to try").fill(log_line("a"))
        expect(self.region("Result")).to_contain_text("headers:shadered")

        self.button("Make a test").click()
        self.button("Add to my copy").click()
        self.button("Copy file").click()
        tested = self.clipboard()
        self.apply({CONFIG: tested, "shade.lua": script})
        expect(self.page.locator(".is-edited")).to_have_count(0)
        self.apply({CONFIG: tested, "shade.lua": script.replace("red", "blue")})
        self.go_to("Pipeline")
        expect(self.page.locator(".notice", has_text="was refused")).to_contain_text('expected "red", found "blue"')


class HostNameTest(ConsoleTest):
    def test_the_console_works_under_the_nodes_name_and_its_test_holds_on_another_host(self) -> None:
        by_host = """\
      - {type: host, hostHeader: origin, useIP: false}
      - {type: set, headers: {shard: "%{md5(origin)}"}}
"""
        config = ACCESS_LOGS.replace("sinks:", by_host + "sinks:")
        server, name = Server({CONFIG: config}), socket.gethostname()
        server.admin = f"{name}:0"
        self.start(server)
        self.url = f"http://{name}:{server.admin.split(':')[1]}/"
        self.visit("playground")
        self.textbox("Events to try").fill(log_line("a"))
        expect(self.region("Result")).to_contain_text(f"headers:origin{name}")
        self.button("Make a test").click()
        self.button("Add to my copy").click()

        # Only localhost has a clipboard without HTTPS.
        self.button("Copy file").click()
        server.write("copy.yaml", self.textbox("Text to copy").input_value())
        elsewhere = server.run("test", "-c", "copy.yaml", host_name="elsewhere")
        self.assertEqual(elsewhere.returncode, 0, elsewhere.stdout + elsewhere.stderr)
        self.assertIn("takes a [", elsewhere.stdout)
