"""The differential test must notice what differs. None of this starts a broker."""

from kafka.protocol.metadata import MetadataRequest

from differential import manual
from differential.codec import Reader, Writer
from differential.compare import ABSENT, Pair, pairs
from differential.deliberate import explain
from differential.findings import Difference, Findings
from differential.ids import CARRIL, KAFKA, Ids
from differential.masks import Mask
from differential.schema import apis

STAMP = "d12345678-"


def unequal(api, kafka, carril):
    found = pairs(api, Pair("", kafka, carril))
    return [(pair.path, pair.kafka, pair.carril) for pair in found if pair.kafka != pair.carril]


def topic(name, *offsets):
    partitions = [{"PartitionIndex": at, "Offset": offset} for at, offset in enumerate(offsets)]
    return {"Name": name, "Partitions": partitions}


def test_the_manual_states_the_deliberate_differences():
    page = manual.PAGE.read_text()
    assert page == manual.updated(page), "run `make docs`"


def test_requests_are_encoded_as_another_client_does():
    api, named = apis()["Metadata"], MetadataRequest.MetadataRequestTopic(name="a")
    for version in range(4, 14):
        theirs = bytes(MetadataRequest[version](topics=[named]).encode())
        ours = Writer(api, version, lambda _, it: it).struct(
            api.request, {"Topics": [{"Name": "a"}]}
        )
        assert ours == theirs
        assert Reader(api, version, theirs).whole(api.request)["Topics"][0]["Name"] == "a"


def test_entries_are_matched_by_name_and_every_field_counts():
    kafka = {"Topics": [topic("a", 1, 2), topic("b", 3)]}

    assert unequal("ListOffsets", kafka, {"Topics": [topic("b", 3), topic("a", 1, 2)]}) == []
    assert unequal("ListOffsets", kafka, {"Topics": [topic("a", 1, 9)]}) == [
        ("Topics.Partitions.Offset", 2, 9),
        ("Topics", topic("b", 3), ABSENT),
    ]


def test_order_counts_where_clients_go_by_position():
    results = [{"ErrorCode": "NONE"}, {"ErrorCode": "INVALID_REQUEST"}]

    assert len(unequal("CreateAcls", {"Results": results}, {"Results": results[::-1]})) == 2


def test_an_id_must_keep_its_partner():
    ids = Ids()

    def seen(side, producer):
        return Mask("InitProducerId", side, ids, STAMP, 0).over({"ProducerId": producer})

    ids.pair(seen(KAFKA, 5)["ProducerId"], seen(CARRIL, 70)["ProducerId"])

    assert seen(KAFKA, 5) == seen(CARRIL, 70)
    assert seen(KAFKA, 5) != seen(CARRIL, 71)
    assert seen(KAFKA, 6) != seen(CARRIL, -1)


def test_only_other_sequences_names_are_hidden():
    names = [f"{STAMP}own", "d87654321-other", "plain"]
    reply = {"Groups": [{"GroupId": name} for name in names]}

    masked = Mask("ListGroups", KAFKA, Ids(), STAMP, 0).over(reply)

    assert [group["GroupId"] for group in masked["Groups"]] == [f"{STAMP}own", "plain"]


def test_a_rule_excuses_only_its_own_case():
    def is_excused(case):
        pair = Pair("Responses.PartitionResponses.ErrorCode", "NONE", "INVALID_RECORD")
        return bool(explain(Difference("Produce", 9, {}, pair, (case,))))

    assert is_excused("bytes left")
    assert not is_excused("")


def test_a_version_that_kafka_lacks_is_not_excused():
    def is_excused(kafka, carril):
        pair = Pair("ApiKeys.MaxVersion", kafka, carril, ({"ApiKey": 2},))
        return bool(explain(Difference("ApiVersions", 3, {}, pair)))

    assert is_excused(11, 10)
    assert not is_excused(11, 12)


def test_a_version_that_no_sequence_sends_is_missed():
    findings = Findings(advertised={("Fetch", 4), ("Fetch", 5)})
    findings.compared["Fetch", 4] += 1

    assert findings.untried() == [("Fetch", 5)]
