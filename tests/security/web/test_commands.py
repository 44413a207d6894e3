"""`carril user` and `carril acl`, and the ways in which every command logs in."""

import json
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer

from harness import terminal as terminals
from harness.node import clean_environment
from harness.security import ADMIN_PASSWORD
from harness.wait import PATIENCE
from security.web.port import PASSWORD, complaint, printed

SESSION = "/api/v1/session"


def on_terminal(port, *args, without=None):
    variables = clean_environment() | port.admins_variables()
    variables.pop(without, None)
    return terminals.on_terminal([port.node.binary, *args], variables)


def acls(port, *args):
    listed = json.loads(printed(port.carril("acl", *args, "--json")))["acls"]
    fields = ["permission", "operation", "resource_type", "pattern"]
    return sorted(" ".join(acl[field] for field in fields) for acl in listed)


def test_a_user_is_created_changed_listed_and_deleted(port, name, tmp_path):
    user, file = f"{name}/ü?\u202e", tmp_path / "password"
    assert "is created" in printed(port.carril("user", "create", user, stdin="first\n"))
    assert port.as_user(user, "first").get(SESSION).status == 200
    assert "exists" in complaint(port.carril("user", "create", user, stdin="again"))

    file.write_text(" second \r\n")
    printed(
        port.carril("user", "password", user, "--new-password-file", file, "--iterations", 4097)
    )
    logins = [
        port.as_user(user, password).get(SESSION).status for password in ["first", " second "]
    ]
    assert logins == [401, 200]
    table, as_json = (printed(port.carril("user", "list", *flags)) for flags in [[], ["--json"]])
    assert "SCRAM-SHA-512 (4097 iterations)" in table
    assert user in [each["name"] for each in json.loads(as_json)["users"]]
    assert "\u202e" not in table + as_json

    assert "pass --yes" in complaint(port.carril("user", "delete", user, stdin="y\n"))
    printed(port.carril("user", "delete", user, "--yes"))
    assert "no user is named" in complaint(port.carril("user", "password", user, stdin="third"))
    assert "it is empty" in complaint(port.carril("user", "create", user))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editors_mark_is_no_part_of_a_password(port, name, tmp_path, encoding):
    file = tmp_path / "password"
    file.write_text(f"{PASSWORD}\r\n", encoding)
    printed(port.carril("user", "create", name, "--new-password-file", file))
    assert port.as_user(name).get(SESSION).status == 200


def test_a_terminal_is_asked_for_passwords_without_echo_and_for_consent(port, name):
    with on_terminal(port, "user", "create", name, without="CARRIL_CLIENT_PASSWORD") as terminal:
        terminal.answer("Password of admin", ADMIN_PASSWORD, secret=True)
        terminal.answer("New password", PASSWORD, secret=True)
        terminal.answer("The same again", PASSWORD, secret=True)
        terminal.read_until("is created")
    assert ADMIN_PASSWORD not in terminal.shown
    assert PASSWORD not in terminal.shown
    for consent, outcome, status in [("", "nothing was changed", 200), ("y", "is deleted", 401)]:
        with on_terminal(port, "user", "delete", name) as terminal:
            terminal.answer("[y/N]", consent)
            terminal.read_until(outcome)
        assert port.as_user(name).get(SESSION).status == status


def test_the_shorthands_are_enough_for_a_real_producer_and_consumer(secured, port, name):
    printed(port.carril("user", "create", name, stdin=PASSWORD))
    on = ["--principal", name, "--topic", name]
    assert len(acls(port, "add", *on, "--producer", "--transactional-id", name)) == 5
    assert len(acls(port, "add", *on, "--consumer", "--group", name[:-1], "--prefixed")) == 3
    login = secured.login(user=name, password=PASSWORD)
    producer = Producer({**login.librdkafka(), "transactional.id": name})
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    producer.produce(name, b"hello")
    producer.commit_transaction(PATIENCE)
    config = login.but(mechanism="SCRAM-SHA-512").librdkafka()
    with closing(Consumer({**config, "group.id": name, "auto.offset.reset": "earliest"})) as reader:
        reader.subscribe([name])
        assert reader.poll(PATIENCE).value() == b"hello"


def test_acls_are_listed_by_what_they_cover_and_removed_by_what_they_spell(port, name):
    whose, topic = ["--principal", f"User:{name}"], ["--topic", f"{name}.a"]
    acls(port, "add", *whose, *topic, "--operation", "read,describe-configs")
    acls(port, "add", *whose, "--topic", name, "--prefixed", "--operation", "write")
    acls(port, "add", *whose, *topic, "--deny", "--operation", "delete", "--host", "192.0.2.1")
    literal, prefixed = "allow read topic literal", "allow write topic prefixed"
    configs, denial = "allow describe_configs topic literal", "deny delete topic literal"
    assert acls(port, "list", *topic) == [configs, literal, prefixed, denial]
    assert "192.0.2.1" in printed(port.carril("acl", "list", *whose, "--deny"))

    assert "remove 2 ACLs; pass --yes" in complaint(port.carril("acl", "remove", *topic))
    assert acls(port, "remove", *topic, "--operation", "read", "--yes") == [literal]
    assert acls(port, "remove", *whose, "--yes") == [configs, prefixed]
    assert acls(port, "remove", *whose, "--deny", "--yes") == [denial]
    assert printed(port.carril("acl", "list", *whose)) == "No ACL matches.\n"


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("add --topic t --operation read", "--principal"),
        ("add --principal a --topic t", "--operation"),
        ("add --principal a --operation read", "--topic"),
        ("add --principal a --group g --operation write", 'group "g" has no write'),
        ("add --principal a --producer --topic t --group g", "--producer gives nothing"),
        ("add --principal a --topic t --operation read --host 10.0.0.0/99", "10.0.0.0/99"),
        ("remove --yes", "say which"),
    ],
)
def test_an_acl_that_means_nothing_gets_one_line_of_advice(port, flags, advice):
    assert advice in complaint(port.carril("acl", *flags.split()))


def test_every_way_to_log_in_has_a_flag_and_a_variable(secured, port, signer, tmp_path):
    certificate, token = secured.authority.issue("/CN=admin"), signer.token(sub="admin")
    (tmp_path / "token").write_text(f"{token}\n")
    (tmp_path / "password").write_text(f"{ADMIN_PASSWORD}\n")
    address = {"CARRIL_HTTP": port.node.http_address}
    for way in [
        {"user": "admin", "password-file": tmp_path / "password"},
        {"token-file": tmp_path / "token"},
        {"cert-file": certificate.keystore},
        {"cert-file": certificate.cert, "key-file": certificate.key, "server-name": "localhost"},
    ]:
        given = {"ca-file": port.ca, **way}.items()
        flags = [f"--{flag}={value}" for flag, value in given]
        variables = {f"CARRIL_CLIENT_{k.upper().replace('-', '_')}": str(v) for k, v in given}
        assert "leader" in printed(port.carril("voter", "list", *flags, env=address))
        assert "leader" in printed(port.carril("voter", "list", env=address | variables))
    with_token = port.admins_variables() | {"CARRIL_CLIENT_TOKEN": signer.token(sub="nobody")}
    assert "User:nobody is not allowed" in complaint(port.carril("voter", "list", env=with_token))
    printed(port.carril("voter", "list", "--user", "admin", env=with_token))
    assert printed(port.carril("health", "--ca-file", port.ca, env=address)) == "ready\n"


def test_a_failed_login_gives_one_line_of_advice(secured, port):
    expired, address = secured.authority.issue("/CN=admin", days=(-2, -1)), port.node.http_address
    trusting = ["--http", address, "--ca-file", port.ca]
    for flags, advice in [
        (["--http", address], "with https://"),
        (["--http", f"https://{address}"], "authorit"),
        (["--http", f"https://admin:hunter2@{address}"], f'"...@{address}"'),
        (trusting, "pass --user"),
        ([*trusting, "--user", "admin"], "--password-file"),
        ([*trusting, "--server-name", "other.test"], "other.test"),
        ([*trusting, "--cert-file", expired.keystore], "no TLS with"),
        ([*trusting, "--token-file", "missing"], 'cannot read "missing"'),
    ]:
        assert advice in complaint(port.carril("voter", "list", *flags, env={}))


def test_serve_leaves_the_commands_variables_alone(nodes):
    node = nodes.start(env={"CARRIL_CLIENT_USER": "admin", "CARRIL_CLIENT_PASSWORD": "hunter2"})
    assert "hunter2" not in node.log()
