"""What the pages show: of real traffic, of hostile text, and when things are missing or broken."""

import re
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from confluent_kafka import Consumer, Producer
from playwright.sync_api import expect

from console.api_types import declarations
from console.browser import PHONE
from console.scene import BRISK, Scene
from harness.api import Api
from harness.batch import Record, batch, now_ms
from harness.client import ok
from harness.cluster import Cluster
from harness.paths import ROOT
from harness.security import ADMIN, ADMIN_PASSWORD, STANDARD_AUTHORIZER
from harness.wait import wait_for
from security.mechanisms.issuer import Key, key_set, publish, trusting

MARKUP = '<img src=x onerror="alert(1)"><b id=planted>'
LONG_WAIT_MS = 120_000


def test_the_consoles_types_are_those_of_the_api(api, tmp_path):
    fresh, kept = tmp_path / "api.d.ts", ROOT / "crates/http/console/api.d.ts"
    fresh.write_text(declarations(api.document))
    assert kept.read_text() == fresh.read_text(), f"copy {fresh} to {kept}"


@pytest.mark.timeout(400)
def test_every_page_shows_a_jam_on_a_desk_and_fits_a_phone(visit, nodes):
    node = nodes.start(settings=BRISK)
    tab = visit(node)
    with closing(Scene(node)):
        tab.open("topics/orders")
        spread = tab.page.get_by_role("button", name="Spread the key…")
        spread.click(timeout=LONG_WAIT_MS)
        expect(tab.dialog.get_by_label("From topic")).to_have_value("orders")
        expect(tab.dialog.get_by_label("To new topic")).to_have_value(re.compile("orders."))
        tab.press("Cancel")
        expect(tab.page.locator(".lane").nth(3)).to_have_text("acme-corp")
        expect(tab.panel("Groups")).to_contain_text("billing")

        tab.page.set_viewport_size(PHONE)
        for place, shown in {
            "": "Hot key.*Node 1.*acme-corp.*billing",
            "topics": "orders.*page-views.*payments",
            "topics/orders": "acme-corp",
            "topics/page-views": "All 48 partitions.*/checkout",
            "topics/orders/partitions": "Leader and replicas.*Healthy",
            "topics/orders/records": "sku.*50 records",
            "topics/orders/settings": "retention.ms",
            "groups": "billing.*ledger",
            "groups/billing": "Waiting.*billing-0.*Member joined",
            "groups/billing/partitions": "orders.*billing-",
            "groups/billing/settings": "carril.assignment",
            "balancer": "Timeline.*billing.*Before",
            "routes": "views-spread",
            "routes/views-spread": "Spread keys.*/checkout",
            "settings": "log.retention.ms",
        }.items():
            tab.open(place)
            expect(tab.main).to_contain_text(re.compile(shown, re.DOTALL))
            assert tab.page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], (
                place
            )


def test_records_are_sought_paged_decoded_and_tailed(visit, node, client, name):
    client.create_topic(name)
    start = now_ms() // 60_000 * 60_000 - 3_600_000
    ok(
        client.produce(
            name, batch(*(Record(b"r%d" % n, None, start + n * 1000) for n in range(70)))
        )
    )
    ok(client.produce(name, batch(b'{"id":9007199254740993}', b"\x00\xffAB", b"long" * 2000)))
    tab = visit(node, timezone_id="UTC")
    offsets, value = tab.page.locator(".opener"), tab.page.locator("pre")
    tab.open(f"topics/{name}/records")
    expect(offsets.first).to_have_text("72")
    tab.press("Older")
    expect(offsets).to_have_text([str(n) for n in reversed(range(23))])

    tab.fill(**{"from": "time"}, time=f"{datetime.fromtimestamp(start / 1000 + 5, UTC):%FT%T}")
    tab.press("Seek")
    expect(offsets.first).to_have_text("5")
    tab.fill(**{"from": "offset"}, offset=70)
    tab.press("Seek")
    tab.page.reload()
    expect(offsets).to_have_text(["70", "71", "72"])
    for offset in ["70", "71", "72"]:
        tab.press(offset)
    expect(value).to_contain_text(['"id": 9007199254740993', "00 ff 41 42", "long"])
    tab.press("Load up to 1 MiB")
    expect(value.last).to_have_text("long" * 2000)
    tab.press("Hex")
    expect(value.first).to_contain_text("7b 22 69 64")
    tab.press("Text")
    expect(value.first).to_have_text('{"id":9007199254740993}')

    tab.press("Live tail")
    expect(offsets).to_have_count(50)
    ok(client.produce(name, batch(b"fresh")))
    expect(tab.page.locator(".record").first).to_contain_text("fresh")


def test_markup_stays_text(tab, node, client, name):
    client.create_topic(name)
    producer = Producer({"bootstrap.servers": node.address})
    group, address = f"group/?#%{MARKUP}", {"bootstrap.servers": node.address}

    def is_shown_hot():
        for _ in range(200):
            headers = {f"name{MARKUP}": f"header{MARKUP}"}
            producer.produce(name, f"value{MARKUP}\u202e\x1b", f"key{MARKUP}", headers=headers)
        producer.flush()
        return f"key{MARKUP}" in tab.panel("Hot keys").inner_text()

    def shows(place, *texts):
        if place is not None:
            tab.open(place)
        for text in texts:
            expect(tab.main).to_contain_text(text)
        expect(tab.page.locator("#planted, main img")).to_have_count(0)

    shows(f"topics/{name}")
    wait_for("the key to be hot", is_shown_hot)
    shows(None)
    shows(f"topics/{name}/records", f"key{MARKUP}")
    tab.press("Text")
    tab.page.locator(".opener").first.click()
    shows(None, f"value{MARKUP}\\u202e\\u001b", f"name{MARKUP}", f"header{MARKUP}")
    with closing(Consumer({**address, "group.id": group, "client.id": f"id{MARKUP}"})) as member:
        member.subscribe([name])
        wait_for("the member to join", lambda: member.poll(0.1) or member.assignment())
        shows("groups", group)
        tab.page.get_by_role("link", name=group).click()
        shows(None, group, f"id{MARKUP}")
        tab.press("Delete…")
        expect(tab.dialog.get_by_role("heading")).to_have_text(f"Delete {group}")
    shows(f"groups/{quote(MARKUP, safe='')}", "Not found", "<b id=planted>")


def test_a_wide_topic_is_one_map_and_a_page_of_lanes(tab, client, name):
    client.create_topic(name, 300)
    tab.open(f"topics/{name}")
    expect(tab.page.locator(".lane")).to_have_count(16)
    tab.page.get_by_role("img", name="Heat map").press("End")
    tab.page.keyboard.press("ArrowLeft")
    expect(tab.main.get_by_role("status")).to_contain_text("Partition 298:")
    expect(tab.panel("Lanes").get_by_role("link").first).to_have_text("298")


def test_the_theme_follows_the_system_until_another_is_chosen(visit, node):
    tab = visit(node, color_scheme="dark")
    body = tab.page.locator("body")
    tab.open()
    expect(body).to_have_css("background-color", "rgb(14, 18, 24)")
    tab.press("Light theme")
    tab.page.reload()
    expect(body).to_have_css("background-color", "rgb(245, 246, 248)")


def test_a_hidden_tab_stops_asking(tab):
    def asked():
        return tab.page.evaluate("asked")

    def set_hidden(is_hidden):
        tab.page.evaluate(
            """value => {
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            is_hidden,
        )

    tab.page.clock.install()
    tab.page.add_init_script("asked = 0; { const f = fetch; fetch = (...a) => (asked++, f(...a)) }")
    tab.open()
    set_hidden(True)
    before = asked()
    tab.page.clock.run_for("05:00")
    assert asked() == before
    set_hidden(False)
    wait_for("the tab to ask again", lambda: asked() > before)


def test_empty_loading_and_failed_pages_say_so(visit, nodes):
    node = nodes.start()
    tab = visit(node)
    for place, text in {
        "topics": "No topics to show",
        "groups": "No groups to show",
        "balancer": "No decisions",
        "topics/missing": "Not found",
        "nowhere": "No such page",
        "": "All clear",
    }.items():
        tab.open(place)
        expect(tab.main).to_contain_text(text)

    node.pause()
    tab.page.get_by_role("link", name="Routes").click()
    expect(tab.main.get_by_role("status")).to_have_text("Loading…")
    node.kill()
    expect(tab.main.get_by_role("alert")).to_contain_text("The node does not answer")
    expect(tab.page.get_by_role("banner")).to_contain_text("No answer")
    node.start()
    expect(tab.main).to_contain_text("No routes")


def test_missing_figures_are_not_called_all_clear(tab, api):
    cluster = {**api.get("/cluster"), "attention": [], "silent_nodes": [1]}
    groups = {"groups": [], "total": 0, "silent_nodes": [1]}
    tab.page.route("**/v1/cluster", lambda route: route.fulfill(json=cluster))
    tab.page.route("**/v1/groups?*", lambda route: route.fulfill(json=groups))
    tab.open()
    expect(tab.panel("Groups furthest behind")).to_contain_text("Node 1 did not answer")
    expect(tab.page.get_by_role("banner")).to_contain_text("Figures are missing")
    expect(tab.main).not_to_contain_text("All clear")


def test_a_dead_node_is_seen_on_the_overview_and_in_the_lanes(visit, nodes):
    cluster = Cluster(nodes, {"carril.balance.mode": "off"}).form()
    cluster.create_on("orders", [3, 1, 2])
    tab = visit(cluster[1])
    cluster[3].kill()
    tab.open()
    expect(tab.page.get_by_label("Needs attention")).to_contain_text("Node down")
    expect(tab.panel("Nodes").get_by_role("row").last).to_contain_text("Down")
    tab.open("topics/orders")
    expect(tab.page.locator(".lane")).to_have_text("Under replicated")
    expect(tab.page.get_by_role("img", name="Node 3, behind")).to_be_visible()


def test_a_secured_node_asks_for_a_login_and_shows_each_user_its_own(visit, nodes, tmp_path):
    signer = Key(tmp_path, "signer")
    keys = publish(tmp_path / "keys.json", key_set(signer))
    settings = {"authorizer.class.name": STANDARD_AUTHORIZER, **trusting(f"file://{keys}")}
    settings |= {"carril.admin.user": ADMIN, "carril.admin.password": ADMIN_PASSWORD}
    node = nodes.start(protocol="SASL_PLAINTEXT", settings=settings)
    admin = Api(node, (ADMIN, ADMIN_PASSWORD))
    for topic in ["own", "secret"]:
        admin.call("POST", "/topics", {"topic": topic})
    admin.call("POST", "/users", {"name": "tenant", "password": "pässword"})
    acl = {"principal": "User:tenant", "resource_type": "topic", "operation": "describe"}
    admin.call("POST", "/acls", {"acls": [{**acl, "name": "own"}]})
    tab = visit(node)

    def sign_in(user, password):
        tab.fill(user=user, password=password)
        tab.press("Sign in")

    tab.open("topics")
    sign_in(ADMIN, "wrong")
    expect(tab.main.get_by_role("alert")).to_contain_text("password")
    sign_in(ADMIN, ADMIN_PASSWORD)
    expect(tab.main.locator("a.name")).to_have_text(["own", "secret"])
    assert ADMIN_PASSWORD not in tab.page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    tab.press("Sign out")

    tab.press("Token")
    tab.fill(token=signer.token(sub="tenant"))
    tab.press("Sign in")
    expect(tab.main.locator("a.name")).to_have_text(["own"])
    tab.press("Sign out")

    sign_in("tenant", "pässword")
    expect(tab.main.locator("a.name")).to_have_text(["own"])
    tab.open("topics/own/records")
    expect(tab.main.get_by_role("alert")).to_contain_text("You may not see this")
    admin.call("DELETE", "/users/tenant")
    expect(tab.main).to_contain_text("Your session has ended")
