"""Each action: nothing changes until it is confirmed, and then what was reviewed does."""

from playwright.sync_api import expect

from harness.batch import batch
from harness.client import ok


def setting(api, owner, name):
    return next(it for it in api.get(f"/{owner}/settings")["settings"] if it["name"] == name)


def confirm(tab, verb):
    tab.press(verb)
    expect(tab.dialog).to_have_count(0)


def test_a_topic_is_created_grown_and_deleted(tab, api, client, name):
    def totals():
        return [it["partitions"]["total"] for it in api.get("/topics", search=name)["topics"]]

    tab.open("topics")
    tab.press("Create topic…")
    tab.fill(topic=name, partitions=3, replicas=2, policy="compact")
    tab.press("Review")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("eplication factor")
    tab.fill(replicas=1)
    tab.press("Review")
    expect(tab.dialog.get_by_role("definition")).to_contain_text([name, "3", "1", "latest"])
    assert totals() == []
    confirm(tab, "Create topic")
    expect(tab.page.locator(".lane")).to_have_count(3)
    assert setting(api, f"topics/{name}", "cleanup.policy")["value"] == "compact"

    tab.press("Add partitions…")
    tab.fill(total=5)
    tab.press("Review")
    expect(tab.dialog).to_contain_text("Keys will move")
    assert totals() == [3]
    confirm(tab, "Add partitions")
    expect(tab.page.locator(".lane")).to_have_count(5)

    tab.press("Delete…")
    tab.fill(name="another")
    tab.press("Delete topic")
    expect(tab.dialog.locator("input:invalid")).to_be_focused()
    assert totals() == [5]
    tab.fill(name=name)
    confirm(tab, "Delete topic")
    expect(tab.page).to_have_title("Topics · Carril")
    assert totals() == []


def test_settings_are_changed_and_unset(tab, api, client, name):
    client.create_topic(name)
    for place, owner, key in [
        (f"topics/{name}/settings", f"topics/{name}", "retention.ms"),
        ("settings/1", "nodes/1", "log.retention.ms"),
        ("settings", "cluster", "log.retention.ms"),
    ]:
        tab.open(f"{place}?search={key}")
        tab.press(f"Change {key}")
        tab.fill(value="soon")
        tab.press("Review")
        expect(tab.dialog.get_by_role("alert")).to_contain_text(key)
        tab.fill(value=7_200_000)
        tab.press("Review")
        expect(tab.dialog.get_by_role("definition").last).to_have_text("7200000")
        assert setting(api, owner, key)["source"] == "default"
        confirm(tab, "Change setting")
        expect(tab.main).to_contain_text("2 h")
        assert setting(api, owner, key)["value"] == "7200000"

    tab.press(f"Change {key}")
    tab.fill(way="unset")
    tab.press("Review")
    confirm(tab, "Change setting")
    assert setting(api, owner, key)["source"] == "default"


def test_a_group_is_reset_and_deleted(tab, api, client, name):
    client.create_topic(name)
    ok(client.produce(name, batch(*[b"x"] * 9)))
    api.call("POST", f"/groups/{name}/reset-offsets", {"to": "latest", "topics": [{"topic": name}]})
    tab.open(f"groups/{name}/partitions")
    for fields, before, after in [
        ({"to": "shift", "shift": -2}, 9, 7),
        ({"topic": name, "partitions": 0, "to": "offset", "offset": 4}, 7, 4),
        ({"to": "time", "time": "2020-01-01T00:00"}, 4, 0),
    ]:
        tab.press("Reset offsets…")
        tab.fill(**fields)
        tab.press("Review")
        row = [f"{name}-0", f"{before}", f"{after}", f"{9 - after}"]
        expect(tab.dialog.get_by_role("cell")).to_have_text(row)
        assert client.committed(name, name) == before
        confirm(tab, "Reset offsets")
        assert client.committed(name, name) == after

    tab.press("Delete…")
    confirm(tab, "Delete group")
    assert api.get("/groups", search=name)["total"] == 0


def test_a_route_is_created_paused_and_deleted(tab, api, client, name):
    client.create_topic(name)
    tab.open(f"topics/{name}")
    tab.press("Create route…")
    tab.fill(name=name, target=f"{name}.spread", partitions=4, hot_rate=50)
    tab.press("Review")
    expect(tab.dialog).to_contain_text("A spread key loses its order")
    assert api.get("/routes")["routes"] == []
    confirm(tab, "Create route")
    route = api.get(f"/routes/{name}")
    assert [route[it] for it in ("source", "partitions", "hot_rate")] == [name, 4, 50]

    for verb, is_paused in [("Pause", True), ("Resume", False)]:
        tab.press(f"{verb}…")
        confirm(tab, f"{verb} route")
        assert bool(api.get(f"/routes/{name}")["pause"]) == is_paused
    tab.press("Delete…")
    confirm(tab, "Delete route")
    expect(tab.main).to_contain_text("No routes")


def test_balancing_is_paused_and_resumed_with_the_keyboard_alone(tab, api):
    keyboard = tab.page.keyboard

    def reach(role, label):
        target = tab.page.get_by_role(role, name=label, exact=True)
        expect(target).to_be_visible()
        for _ in range(40):
            if target.evaluate("it => it === document.activeElement"):
                return keyboard.press("Enter")
            keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {label}")

    tab.open()
    reach("link", "Balancer")
    expect(tab.main).to_be_focused()
    reach("button", "Pause…")
    expect(tab.dialog.get_by_role("button", name="Cancel")).to_be_focused()
    keyboard.press("Escape")
    expect(tab.page.get_by_role("button", name="Pause…")).to_be_focused()
    assert not api.get("/balance")["paused"]
    for verb in ["Pause", "Resume"]:
        reach("button", f"{verb}…")
        reach("button", verb)
        expect(tab.dialog).to_have_count(0)
        assert api.get("/balance")["paused"] == (verb == "Pause")

    reach("link", "Topics")
    expect(tab.page.get_by_role("searchbox")).to_be_visible()
    keyboard.type("/zzz")
    expect(tab.main).to_contain_text("No topic has “zzz” in its name")
