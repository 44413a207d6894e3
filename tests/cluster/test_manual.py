"""Runs every command of docs/operations.md, in one shell, as a reader would."""

import re
import subprocess

import pytest

from harness.admin import Admin
from harness.isolation import require_isolation
from harness.node import clean_environment
from harness.paths import BINARY, ROOT
from harness.wait import wait_for, wait_until_equal

DONE = "end of the block"


class Reader:
    """The shell hands kafka-*.sh to the shared JVM, which is much quicker than one for each."""

    def __init__(self, folder, tools):
        require_isolation()
        page = (ROOT / "docs/operations.md").read_text()
        self.unread = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
        self.log, self._tools = folder / "log", tools
        env = clean_environment()
        env["PATH"] = f"{BINARY.parent}:{env['PATH']}"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log.open("w")}
        self._shell = subprocess.Popen(["bash", "-e"], env=env, text=True, **pipes)
        for script in set(re.findall(r"kafka-[a-z-]+\.sh", page)):
            print(f'{script}() {{ echo {script} "$@"; }}', file=self._shell.stdin)

    def run(self, words):
        """Runs the first unread block that has these words, and returns what it prints."""
        block = next(block for block in self.unread if words in block)
        self.unread.remove(block)
        print(f"{block}echo {DONE}", file=self._shell.stdin, flush=True)
        return "".join(self._output(line) for line in iter(self._read_line, f"{DONE}\n"))

    def _read_line(self):
        line = self._shell.stdout.readline()
        assert line, f"a command failed:\n{self.log.read_text()}"
        return line

    def _output(self, line):
        tool = re.fullmatch(r"kafka-(\S+)\.sh (.*)\n", line)
        return self._tools.run(tool[1], *tool[2].split()) if tool else line

    def wait_starts(self, count):
        wait_until_equal("the starts", lambda: self.log.read_text().count("INFO ready"), count)


@pytest.mark.isolated
def test_every_command_of_the_operations_page_works(tmp_path, monkeypatch, tools):
    monkeypatch.chdir(tmp_path)
    reader = Reader(tmp_path, tools)
    reader.run("carril serve")
    reader.wait_starts(3)
    admin = Admin("localhost:9092")

    def voters():
        return wait_for("a controller", admin.quorum).voters

    def orders():
        return admin.placements()["orders", 0]

    wait_until_equal("the voters", voters, {1, 2, 3})
    admin.create_topic("orders")
    assert "LeaderId" in reader.run("voter list")
    assert "Completed updating" in reader.run("kafka-configs.sh")

    reader.run("node 4")
    reader.wait_starts(4)
    reader.run("--execute")
    wait_until_equal("the replicas", lambda: orders().replicas, [1, 2, 4])
    reader.run("voter replace")
    assert voters() == {1, 2, 4}
    admin.create_topic_on("drained", [3], {})
    reader.run("node drain")
    assert 3 not in admin.placements()["drained", 0].replicas
    assert "no longer registered" in reader.run("unregister")

    reader.run("node-2.pid")
    reader.wait_starts(5)
    wait_for("node 2 to catch up", lambda: orders().is_whole)
    assert reader.run("--under-replicated-partitions") == ""
    reader.run("--election-type preferred")
    assert orders().leader == 1
    assert reader.run("--unavailable-partitions") == ""
    assert "already elected" in reader.run("--election-type unclean")
    assert not reader.unread
