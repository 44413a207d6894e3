"""A release without transactions let a user create the topic that they need."""

import os
from pathlib import Path

from kafka.protocol.admin import DeleteTopicsRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from harness.batch import batch
from harness.client import Client, error_of, ok
from harness.paths import BINARY
from node.transactor import V2, Transactor, committed_values

STATE = "__transaction_state"


def test_a_users_topic_stays_readable_and_holds_transactions_back_until_it_is_deleted(nodes):
    node = nodes.start(binary=Path(os.environ["TEST_OLD_BINARY"]))
    with Client(node.address) as client:
        client.create_topic(STATE)
        ok(client.produce(STATE, batch(b"mine")))
    node.binary = BINARY
    node.restart()

    with Client(node.address) as client:
        answer = client.call(FindCoordinatorRequest[3](key="writer", key_type=1))
        assert error_of(answer) == "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"
        assert "delete it" in answer.error_message
        assert client.values(STATE) == [b"mine"]
        ok(client.call(DeleteTopicsRequest[5](topic_names=[STATE], timeout_ms=9000)).responses[0])

        client.create_topic("t")
        writer = Transactor(client, "writer", V2).started()
        writer.write("t", b"sale")
        assert (writer.commit(), committed_values(client, "t")) == ("NONE", [b"sale"])
