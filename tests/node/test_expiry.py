"""Committed offsets expire. The shortest retention is a minute, so one test covers all cases."""

import time

from harness.client import Client, ok
from harness.wait import wait_until_equal
from node.members import ConfluentMember, Members, Seat, wait_until_shared


def test_offsets_expire_unless_a_member_still_reads_their_topic(nodes):
    settings = {"offsets.retention.minutes": 1, "offsets.retention.check.interval.ms": 200}
    node = nodes.start(settings=settings)
    with Client(node.address) as client, Members() as members:
        client.create_topic("read")
        client.create_topic("unread")
        began = time.monotonic()
        for group, topic in [("read", "read"), ("read", "unread"), ("abandoned", "read")]:
            assert client.committed(group, topic) == -1
            ok(client.commit(group, topic, 0))
        wait_until_shared(1, members.join(ConfluentMember, Seat(node.address, "read")))

        def doomed():
            return client.committed("abandoned", "read"), client.committed("read", "unread")

        wait_until_equal("the offsets nobody needs", doomed, (-1, -1), timeout=90)
        assert time.monotonic() - began > 59
        assert client.committed("read", "read") == 0

    node.restart()
    with Client(node.address) as client:
        assert (client.committed("abandoned", "read"), client.committed("read", "read")) == (-1, 0)
