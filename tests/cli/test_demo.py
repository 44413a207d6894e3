"""`carril demo` tells a true story, and leaves nothing behind."""

import json
import re
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest

from cli.commands import FAILED
from harness.metrics import http_get
from harness.reader import blocks, readers_environment
from harness.wait import PATIENCE, wait_for

# It takes a few seconds, but the balancer starts over if a busy machine stalls the consumers.
STORY_PATIENCE = 120


class Demo:
    def __init__(self, process, log):
        self.process, self._log = process, log
        self.http = self.wait_told(r"Console +http://(\S+)/")[1]
        self.kafka = self.wait_told(r"Kafka +(\S+)")[1]

    @property
    def told(self):
        assert self.process.poll() is None
        return self._log.read_text()

    def wait_told(self, pattern):
        return wait_for(pattern, lambda: re.search(pattern, self.told, re.DOTALL), STORY_PATIENCE)

    def get(self, path):
        page = http_get(self.http, f"/api/v1{path}")
        assert page.status == 200, page
        return json.loads(page.text)


@contextmanager
def demo(folder, line, ending=signal.SIGINT, **variables):
    temporary, log = folder / "tmp", folder / "log"
    temporary.mkdir()
    env = {**readers_environment(), "TMPDIR": str(temporary), **variables}
    with (
        log.open("w") as output,
        subprocess.Popen(line.split(), env=env, stdout=output, stderr=output) as process,
    ):
        try:
            yield Demo(process, log)
            assert any(temporary.iterdir())
            process.send_signal(ending)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
            print(log.read_text())
    assert not any(temporary.iterdir())
    assert "warning" not in log.read_text()


def test_the_jam_forms_and_clears_and_the_hot_spot_moves_on(tmp_path):
    with demo(tmp_path, "carril demo --fast --port 0 --http-port 0") as show:
        victim = show.wait_told(r"belong to (billing-\d)")[1]

        def lags():
            return [each["lag_records"] or 0 for each in show.get("/groups/billing")["members"]]

        def is_relieved():
            decisions = show.get("/balance/history")["decisions"]
            return any(move["from"].startswith(victim) for it in decisions for move in it["moves"])

        def is_rush_hottest():
            keys = show.get("/hot?topic=orders")["keys"]
            return keys and keys[0]["share"] > 0.15 and f"A rush: {keys[0]['key']}," in show.told

        wait_for("the hot key", is_rush_hottest, STORY_PATIENCE)
        wait_for("a jam", lambda: max(lags()) > 600, STORY_PATIENCE)
        wait_for("a move", is_relieved, STORY_PATIENCE)
        show.wait_told(r"A jam: .*Carril moves \d.*The jam has cleared")
        wait_for("short queues", lambda: max(lags()) < 300, STORY_PATIENCE)
        assert show.wait_told(r"rush is over.*?belong to (billing-\d)")[1] != victim


@pytest.mark.isolated
def test_the_commands_of_its_page_and_of_its_welcome_work(tmp_path):
    start, *others = blocks("demo.md")
    with demo(tmp_path, start, signal.SIGTERM) as show:
        assert (show.kafka, show.http) == ("127.0.0.1:9092", "127.0.0.1:9192")
        wait_for("the group", lambda: "billing" in http_get(show.http, "/api/v1/groups").text)
        wait_for("traffic", lambda: show.get("/hot")["partitions"])
        shell = ["sh", "-ec", "".join(others) + show.wait_told(r"try\n(.*?)\n\n")[1]]
        printed = subprocess.check_output(shell, env=readers_environment(), timeout=PATIENCE)
        assert b'"total_cents":' in printed


@pytest.mark.isolated
def test_it_keeps_clear_of_a_real_nodes_ports_and_variables(tmp_path):
    real = {"CARRIL_DATA_DIR": str(tmp_path / "real"), "CARRIL_LISTEN": ":9094"}
    with socket.create_server(("127.0.0.1", 9092)), socket.create_server(("127.0.0.1", 9192)):
        with demo(tmp_path, "carril demo", signal.SIGHUP, **real) as show:
            show.wait_told(f"--http {show.http}\n.*--bootstrap {show.kafka}\n")
            listening = subprocess.check_output(["ss", "-Hltn"], text=True).splitlines()
            addresses = {line.split()[3] for line in listening}
            assert addresses == {show.http, show.kafka, "127.0.0.1:9092", "127.0.0.1:9192"}
            assert len(addresses) == 4
        insisting = ["carril", "demo", "--port", "9092"]
        done = subprocess.run(insisting, env=readers_environment(), capture_output=True, text=True)
    assert (done.returncode, "pass another --port" in done.stderr) == (FAILED, True)
    assert not (tmp_path / "real").exists()


@pytest.mark.parametrize("attempt", range(5))
def test_one_ctrl_c_is_not_taken_for_two_whichever_thread_hears_it_first(tmp_path, attempt):
    with demo(tmp_path, "carril demo --port 0 --http-port 0") as show:
        show.wait_told("consumers of group")
    assert "The demo has stopped" in (tmp_path / "log").read_text()
