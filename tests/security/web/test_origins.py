"""Which names and pages a node without authentication answers."""

import subprocess
from contextlib import closing

import pytest

from harness.fixtures import Nodes
from security.web.port import Port

BROWSER = {"User-Agent": "Mozilla/5.0 (KHTML, like Gecko)", "Accept-Language": "en"}
SCRIPTS = [
    {"User-Agent": "Prometheus/3.5.0", "Accept-Encoding": "gzip"},
    {"User-Agent": "Mozilla/5.0 (Windows NT 10.0; en-US) PowerShell/7.4.0"},
    {"User-Agent": "node", "Accept-Language": "*", "Sec-Fetch-Mode": "cors"},
    {"Authorization": "Basic for-a-proxy"},
]
PAUSE = "/api/v1/balance/pause"


@pytest.fixture(scope="module")
def lenient(folder):
    with closing(Nodes(folder)) as nodes:
        yield Port(nodes.start())


def test_scripts_may_call_the_node_by_any_name(lenient):
    for headers in SCRIPTS:
        assert lenient.get("/metrics", {"Host": "any_name.test:1", **headers}).status == 200
    curl = ["curl", "-sf", "--noproxy", "*", "-H", "Host: any.test", "-X", "POST"]
    assert b"true" in subprocess.check_output([*curl, lenient.node.http_address + PAUSE])


def test_a_browser_must_use_a_name_that_no_stranger_controls(lenient):
    for host in ["localhost:1", "LOCALHOST", "192.0.2.1:1", "[::1]:1"]:
        assert lenient.get("/metrics", {"Host": host, **BROWSER}).status == 200
    for host in ["rebound.test:1", "localhost.rebound.test", "127.0.0.1.rebound.test", "é"]:
        refusal = lenient.get("/metrics", {"Host": host, **BROWSER})
        assert (refusal.error, "carril.http.hosts" in refusal.text) == ("403 foreign_host", True)


def test_a_link_from_another_site_may_be_followed_but_not_framed_or_posted_to(lenient):
    def ask(method, path, destination):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination, **BROWSER}
        return lenient.ask(method, path, None, headers).status

    assert ask("GET", "/metrics", "document") == 200
    assert {ask("GET", "/metrics", other) for other in ["iframe", "script", "empty"]} == {403}
    assert ask("POST", PAUSE, "document") == 403


@pytest.mark.parametrize("path", ["/healthz", "/metrics", "/api/v1/hot", "/api/nothing"])
def test_no_answer_may_be_embedded_in_another_site(lenient, path):
    headers = lenient.get(path).headers
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert not any(name.lower().startswith("access-control-") for name in headers)


def test_once_hosts_are_listed_every_client_must_use_one(nodes):
    port = Port(nodes.start(settings={"carril.http.hosts": "carril.test,Other.test"}))
    for headers in [*SCRIPTS, BROWSER]:
        assert port.get("/metrics", {"Host": "any.test", **headers}).error == "403 foreign_host"
        assert port.get("/metrics", {"Host": "other.test:1", **headers}).status == 200
    assert port.get("/readyz", {"Host": "balancer.test"}).status == 200
    through_proxy = {"Origin": "https://carril.test", **BROWSER}
    for site, status in [("same-origin", 200), ("same-site", 403)]:
        assert (
            port.ask("POST", PAUSE, None, {"Sec-Fetch-Site": site, **through_proxy}).status
            == status
        )
