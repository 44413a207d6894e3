"""`carril produce` and `carril consume`, each checked against stock clients."""

import base64
import json
import signal
import socket
import subprocess
from contextlib import closing
from itertools import count

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from kafka.partitioner import murmur2

from cli.commands import DENIED, FAILED, NOT_FOUND, UNAVAILABLE, USAGE
from cli.records import Records, answering, command, jsonl, numbered, read_frame, text
from harness.batch import Codec, Record, batch, now_ms
from harness.client import Client, ok
from harness.cluster import Cluster
from harness.ports import free_port
from harness.reader import Reader
from harness.security import ADMIN, ADMIN_PASSWORD, Secured
from harness.terminal import on_terminal
from harness.wait import PATIENCE, wait_for, wait_until_equal
from security.mechanisms.issuer import Key, key_set, publish, trusting

STEERING = "\x1b[2J\x9b\u202e\x7f"


@pytest.fixture
def records(node):
    return Records(node.address)


def kcat(address, *words, stdin=b""):
    return subprocess.check_output(["kcat", "-qb", address, *words], input=stdin, timeout=PATIENCE)


def test_lines_keep_their_bytes_and_get_keys_and_headers(records, client, node, topic):
    lines = [b"plain", b"", b"\xff\x00\r", "ñ\t\x1b".encode()]
    said = records.output("produce -k ada -H a=1 -H a=2=3", topic, stdin=b"\n".join(lines))

    assert said.decode() == f"wrote 4 records to {topic}\n"
    stored = [(each.key, each.value, each.headers) for each in client.read_all(topic)]
    assert stored == [(b"ada", line, [("a", b"1"), ("a", b"2=3")]) for line in lines]
    assert records.output("consume", topic) == text(lines) == kcat(node.address, "-Cet", topic)
    assert records.output("consume -K : -n 1", topic) == b"ada:plain\n"


def test_keys_go_where_javas_hash_puts_them(records, client, name):
    client.create_topic(name, 7)
    keys = [b"", *(b"k" * (n % 9) + b"%d" % n for n in range(200))]
    records.output("produce -K ::", name, stdin=text(key + b"::a::b" for key in keys))
    records.output("produce -p 3 -k pinned", name, stdin=b"a::b")

    stored = {(r.key, r.value): p for p in range(7) for r in client.read_all(name, p)}
    expected = {(key, b"a::b"): (murmur2(key) & 0x7FFFFFFF) % 7 for key in keys}
    assert stored == {**expected, (b"pinned", b"a::b"): 3}


def test_json_copies_a_topic_without_loss(records, client, node, name):
    source, copy = name, f"{name}-copy"
    for each in (source, copy):
        client.create_topic(each, 2)
    producer, began = Producer({"bootstrap.servers": node.address}), now_ms() - 1000
    fields = [None, b"", bytes(range(256)), f"two\nlines {STEERING}".encode()]
    for n, (key, value) in enumerate((key, value) for key in fields for value in fields):
        headers = [("h", value), ("h", key)]
        producer.produce(source, value, key, n % 2, headers=headers, timestamp=began + n)
    assert producer.flush(PATIENCE) == 0

    dump = records.output("consume --json", source)
    said = records.output("produce --json --keep-partitions", copy, stdin=dump)

    def contents(topic):
        stored = (each for partition in (0, 1) for each in client.read_all(topic, partition))
        return [(r.offset, r.timestamp, r.key, r.value, r.headers) for r in stored]

    assert json.loads(said) == {"topic": copy, "written": 16}
    assert contents(copy) == contents(source)
    assert dump.decode().replace("\n", "").isprintable()
    binary = {"base64": base64.b64encode(fields[2]).decode()}
    assert records.json("consume -p 0 --from 1 -n 1", source) == [
        {"topic": source, "partition": 0, "offset": 1, "time_ms": began + 2, "key": None}
        | {"value": binary, "headers": [{"name": "h", "value": it} for it in (binary, None)]}
    ]


def test_every_codec_is_read_from_each_kind_of_start(records, client, topic):
    began, values = now_ms() - 60_000, numbered(range(15))
    for codec in Codec:
        numbers = range(3 * codec, 3 * codec + 3)
        dated = (Record(values[n], timestamp=began + n) for n in numbers)
        ok(client.produce(topic, batch(*dated, codec=codec)))

    assert records.lines("consume", topic) == values
    assert records.lines("consume --from 4 -n 6", topic) == values[4:10]
    assert records.lines("consume --from 15", topic) == []
    assert records.lines("consume --last 2", topic) == values[-2:]
    assert records.lines("consume --last 99", topic) == values
    assert records.lines("consume --since", began + 7, topic) == values[7:]
    assert records.lines("consume --since 1s", topic) == []
    assert records.output("consume --long --last 1", topic).startswith(b"0\t14\t20")
    assert "from 0 to 15" in records.complaint(NOT_FOUND, "consume --from 16", topic)


def test_only_committed_transactions_are_shown(records, node, topic):
    producer = Producer({"bootstrap.servers": node.address, "transactional.id": topic})
    producer.init_transactions(PATIENCE)
    abort, commit = producer.abort_transaction, producer.commit_transaction
    for value, end in [(b"a", commit), (b"b", abort), (b"c", commit), (b"d", producer.flush)]:
        producer.begin_transaction()
        producer.produce(topic, value)
        assert producer.flush(PATIENCE) == 0
        end(PATIENCE)

    wait_until_equal("the committed", lambda: records.lines("consume", topic), [b"a", b"c"])
    assert records.lines("consume --uncommitted", topic) == [b"a", b"b", b"c", b"d"]
    with records.running("consume --from 6 --follow -n 1", topic) as follower:
        commit(PATIENCE)
        assert follower.communicate(timeout=PATIENCE) == (b"d\n", b"")


def test_a_follower_gets_each_line_at_once_and_new_partitions_too(records, carril, topic):
    with (
        records.running("consume -f", topic) as reader,
        records.running("produce", topic) as writer,
    ):
        writer.stdin.write(b"first\nhalf")
        assert reader.stdout.readline() == b"first\n"
        writer.send_signal(signal.SIGTERM)
        assert writer.wait(PATIENCE) == FAILED
        assert b"interrupted before the end of the input (wrote " in writer.stderr.read()

        assert carril.run("topic add-partitions --total 2 --yes", topic).status == 0
        records.output("produce -p 1", topic, stdin=b"second")
        assert reader.stdout.readline() == b"second\n"
        reader.send_signal(signal.SIGINT)
        assert (reader.wait(PATIENCE), reader.stderr.read()) == (0, b"")


def test_from_the_end_skips_what_is_there(records, client, topic):
    ok(client.produce(topic, batch(b"old")))
    with records.running("consume --from end -n 1", topic) as reader:

        def has_ended():
            ok(client.produce(topic, batch(b"new")))
            return reader.poll() is not None

        wait_for("the reader to see a record", has_ended)
        assert reader.stdout.read() == b"new\n"


def test_a_terminal_gets_escapes(records, client, topic):
    hostile = STEERING.encode() + b"\xff\n"
    ok(client.produce(topic, batch(Record(hostile, key=hostile), b"last")))
    with on_terminal(command("consume -K =", topic), records.env) as terminal:
        terminal.read_until("last")
        assert terminal.status() == 0
    tame = r"\u{1b}[2J\u{9b}\u{202e}\u{7f}\xff\n"
    assert terminal.shown.startswith(f"{tame}={tame}\n=last")


@pytest.mark.parametrize("size", [1, 3000])
def test_a_closed_pipe_ends_it_quietly_whether_idle_or_busy(records, topic, size):
    records.output("produce", topic, stdin=text(numbered(range(size), b"%0200d")))
    with records.running("consume --follow", topic) as reader:
        reader.stdout.readline()
        reader.stdout.close()
        assert (reader.wait(PATIENCE), reader.stderr.read()) == (0, b"")


def test_a_stalled_pipe_neither_blocks_a_signal_nor_is_committed(records, client, topic):
    records.output("produce", topic, stdin=text(numbered(range(3000), b"%0200d")))
    with records.running("consume --group", topic, topic) as reader:
        printed = reader.stdout.readline()
        reader.send_signal(signal.SIGTERM)
        assert reader.wait(PATIENCE) == 0
        printed += reader.stdout.read()
    assert client.committed(topic, topic) <= printed.count(b"\n") < 3000


def test_a_group_resumes_where_it_or_another_client_stopped(records, client, node, topic):
    values = numbered(range(9))
    ok(client.produce(topic, batch(*values)))

    assert records.lines("consume -n 2 --group", topic, topic) == values[:2]
    assert client.committed(topic, topic) == 2
    assert kcat(node.address, "-G", topic, "-e", topic).splitlines() == values[2:]
    ok(client.produce(topic, batch(b"more")))
    assert records.lines("consume --group", topic, topic) == [b"more"]
    assert records.lines("consume --group", topic, topic) == []


def test_records_deleted_unread_are_reported(records, client, node, topic):
    ok(client.produce(topic, batch(*numbered(range(5)))))
    records.output("consume -n 1 --group", topic, topic)
    admin = AdminClient({"bootstrap.servers": node.address})
    for deletion in admin.delete_records([TopicPartition(topic, 0, 3)]).values():
        deletion.result(PATIENCE)

    done = records.run("consume --group", topic, topic)

    assert (done.returncode, done.stdout) == (0, b"3\n4\n")
    assert b"offsets 1 to 2 of partition 0 were deleted unread" in done.stderr


@pytest.mark.parametrize("assignor", ["range", "cooperative-sticky"])
@pytest.mark.parametrize("leader", ["carril", "librdkafka"])
def test_a_group_is_shared_with_librdkafka(records, client, node, name, tmp_path, assignor, leader):
    client.create_topic(name, 4)
    printed, theirs = tmp_path / "printed", []
    config = {"bootstrap.servers": node.address, "group.id": name, "auto.offset.reset": "earliest"}
    config |= {"partition.assignment.strategy": assignor, "heartbeat.interval.ms": 100}

    def write(value):
        for partition in range(4):
            ok(client.produce(name, batch(value + b"%d" % partition), partition))

    def seen():
        theirs.extend(message.value() for message in other.consume(9, 0.05))
        return sorted(theirs + printed.read_bytes().splitlines())

    def share():
        seen()
        return len(other.assignment())

    write(b"a")
    printed.touch()
    with closing(Consumer(config)) as other:
        if leader == "librdkafka":
            other.subscribe([name])
            wait_until_equal("what is read", seen, numbered(range(4), b"a%d"))
            other.commit(asynchronous=False)
        with records.running("consume -f --group", name, name, into=printed):
            wait_until_equal("what is read", seen, numbered(range(4), b"a%d"))
            if leader == "carril":
                other.subscribe([name])
            wait_until_equal("librdkafka's share", share, 2)
            write(b"b")
            both = numbered(range(4), b"a%d") + numbered(range(4), b"b%d")
            wait_until_equal("what is read", seen, both)
    assert printed.read_bytes().count(b"b") == 2


def test_batches_shrink_to_the_topics_limit_and_a_record_beyond_it_stops(records, client, name):
    client.create_topic(name, configs={"max.message.bytes": 2000})
    fitting = numbered(range(300), b"%0100d")

    said = records.complaint(FAILED, "produce", name, stdin=text([*fitting, b"x" * 3000, b"y"]))

    assert "max.message.bytes is 2000" in said
    assert said.endswith("(wrote 300 records)\n")
    assert client.values(name) == fitting


def test_a_bad_line_is_named_and_those_before_it_are_written(records, client, topic):
    said = records.complaint(FAILED, "produce -K :", topic, stdin=b"a:1\nnone\nb:2\n")
    assert 'line 2 has no ":" after its key (wrote 1 record)' in said
    lines = jsonl([{"value": "2"}, {"id": 7}])
    assert "line 2 is not a record" in records.complaint(
        FAILED, "produce --json", topic, stdin=lines
    )
    assert client.values(topic) == [b"1", b"2"]


@pytest.mark.parametrize("verb", ["produce", "consume"])
def test_each_mistake_gets_one_line_that_says_what_to_do(records, client, node, topic, verb):
    assert "carril topic create" in records.complaint(NOT_FOUND, verb, f"{topic}-none")
    assert not client.metadata(f"{topic}-none").topics[0].partitions
    assert records.complaint(NOT_FOUND, verb, STEERING)[:-1].isprintable()
    assert "the topic has 0 to 0" in records.complaint(NOT_FOUND, verb, topic, "-p", 1)
    nobody = f"127.0.0.1:{free_port()}"
    assert "start the node" in records.complaint(UNAVAILABLE, verb, topic, "-b", nobody)
    assert "HTTP port" in records.complaint(FAILED, verb, topic, "-b", node.http_address)
    assert "hunter2" not in records.complaint(USAGE, verb, topic, "-b", "me:hunter2@localhost:1")
    records.output(verb, topic, "-b", f"{nobody},{node.address}")


def test_a_wrong_advertised_address_is_named_even_if_another_cluster_has_it(nodes, node, topic):
    for wrong, why in [(f"127.0.0.1:{free_port()}", "reached"), (node.address, "another cluster")]:
        astray = nodes.start(flags=["--advertise", wrong])
        said = Records(astray.address).complaint(UNAVAILABLE, "produce", topic)
        assert f"sends clients to {wrong}" in said
        assert why in said
        assert "--advertise" in said


@pytest.mark.parametrize(
    "body", [b"", b"\0\0\0\0\x7f\xff\xff\xff", b"\xff" * 64], ids=["empty", "count", "negative"]
)
def test_a_hostile_reply_is_refused(body):
    def answer(request):
        return (4 + len(body)).to_bytes(4) + request[8:12] + body

    with answering(0, answer) as address:
        assert "Kafka's protocol" in Records(address).complaint(FAILED, "consume t")


def test_a_lost_acknowledgement_doubles_nothing_and_a_last_one_is_owned_up_to(nodes):
    port, produces, is_deaf = free_port(), count(), False
    node = nodes.start(flags=["--advertise", f"127.0.0.1:{port}"])

    def relay(request):
        with socket.create_connection((node.host, node.port)) as upstream:
            upstream.sendall(request)
            reply = read_frame(upstream.makefile("rb"))
        is_produce = request[4:6] == b"\0\0"
        return b"" if is_produce and (is_deaf or next(produces) % 2 == 0) else reply

    values = numbered(range(2000), b"%0500d")
    with answering(port, relay) as address, Client(node.address) as client:
        client.create_topic("t")
        assert b"wrote 2000 " in Records(address).output("produce t", stdin=text(values))
        assert next(produces) >= 8
        is_deaf = True
        said = Records(address).complaint(UNAVAILABLE, "produce t --timeout 2")
        assert said.endswith("(wrote 0 records, and perhaps up to 1 more)\n")
        assert client.values("t") == [*values, b"x"]


def test_nothing_is_lost_doubled_or_reordered_while_leaders_die(nodes, tmp_path):
    cluster = Cluster(nodes, {"offsets.topic.num.partitions": 1}).form()
    cluster.create_topic("t", 3)
    records, printed = Records(cluster.bootstrap), tmp_path / "printed"
    lines = [b"k%d:%06d" % (n % 16, n) for n in range(12_000)]
    parts = iter([text(lines[n : n + 2000]) for n in range(0, len(lines), 2000)])

    def by_key(found):
        return sorted(found, key=lambda line: line.partition(b":")[0])

    def catch_up(part):
        writer.stdin.write(part)
        wait_for("the reader", lambda: part.splitlines()[-1] in printed.read_bytes())

    with (
        records.running("consume t -K : -f -n", len(lines), into=printed) as reader,
        records.running("produce t -K :") as writer,
    ):
        for partition in (0, 1):
            catch_up(next(parts))
            leader = cluster[cluster.placement("t", partition).leader]
            writer.stdin.write(next(parts))
            leader.kill()
            catch_up(next(parts))
            leader.start()
            cluster.settle()
        said, complaints = writer.communicate(timeout=PATIENCE)
        assert said == b"wrote 12000 records to t\n", complaints
        assert reader.wait(PATIENCE) == 0, reader.stderr.read()

    assert by_key(printed.read_bytes().splitlines()) == by_key(lines)
    assert by_key(kcat(cluster.bootstrap, "-Cet", "t", "-K:").splitlines()) == by_key(lines)


def test_every_login_works_and_every_refusal_says_what_to_do(nodes, tmp_path):
    key, token, forged = Key(tmp_path, "first"), tmp_path / "token", tmp_path / "forged"
    token.write_text(key.token(sub=ADMIN))
    forged.write_text(key.token(sub=ADMIN, aud="others"))
    settings = trusting(publish(tmp_path / "keys", key_set(key)).as_uri())
    secured = Secured(nodes, settings=settings).start()
    node, ca = secured.node, ("--ca-file", secured.authority.cert)
    stock = secured.login().kcat()
    subprocess.run([*stock, "-Pt", "t"], input=b"kcat\n", check=True, timeout=PATIENCE)
    records = Records(node.address_of("SASL_SSL"), CARRIL_CLIENT_PASSWORD=ADMIN_PASSWORD)
    admin, tls_only = ("--user", ADMIN), ("-b", node.address_of("SSL"))
    logins = {
        "scram-sha-256": (*ca, *admin),
        "scram-sha-512": (*ca, *admin, "--mechanism", "scram-sha-512"),
        "plain": (*ca, *admin, "--mechanism", "PLAIN"),
        "token": (*ca, "--token-file", token),
        "no tls": ("-b", node.address_of("SASL_PLAINTEXT"), *admin),
        "cert": (*ca, *tls_only, "--cert-file", secured.authority.issue(f"/CN={ADMIN}").keystore),
    }
    for name, flags in logins.items():
        records.output("produce t", *flags, stdin=name.encode())

    written = text([b"kcat", *map(str.encode, logins)])
    assert records.output("consume t --group g", *ca, *admin) == written
    assert subprocess.check_output([*stock, "-Cqet", "t"], timeout=PATIENCE) == written
    for status, advice, flags in [
        (FAILED, "expects TLS; pass --tls", admin),
        (FAILED, "--ca-file", ("--ca-file", secured.certificate.cert, *admin)),
        (FAILED, "leave out --tls", (*ca, "-b", node.address)),
        (DENIED, "pass --user", ca),
        (DENIED, "refused the login", (*ca, "--user", "nobody")),
        (DENIED, "refused the login", (*ca, *admin, "--password-file", token)),
        (DENIED, "refused the login", (*ca, "--token-file", forged)),
        (DENIED, "takes no login", (*ca, *admin, *tls_only)),
        (DENIED, "carril acl add", (*ca, *tls_only)),
    ]:
        assert advice in records.complaint(status, "consume t", *flags), flags


@pytest.mark.isolated
def test_the_commands_of_the_page_run_as_printed(tmp_path):
    reader = Reader("produce-consume.md", tmp_path)
    reader.type("carril serve --set offsets.topic.num.partitions=1 &")
    reader.wait_starts(1)
    assert reader.run("echo book").endswith("wrote 1 record to orders\nbook\n")
    assert "wrote 2 records" in reader.run("--key-separator")
    assert reader.run("--since").count("\tada\tlamp\n") == 1
    assert sorted(reader.run("--group").split()) == ["book", "desk", "lamp"]
    assert json.loads(reader.run("orders-copy").splitlines()[-1])["written"] == 3
    assert not reader.unread
