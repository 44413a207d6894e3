"""ACLs, quotas and SCRAM credentials are set, listed and removed."""

from differential.brokers import credential
from differential.schema import Message
from differential.twin import Twin

_ANY = 1
_TOPIC, _GROUP, _CLUSTER, _TRANSACTIONAL_ID = 2, 3, 4, 5
_MATCH, _LITERAL, _PREFIXED = 2, 3, 4


def run(twin: Twin) -> None:
    twin.dice.play(60, Acls(twin).steps | Quotas(twin).steps | Users(twin).steps)


class Acls:
    def __init__(self, twin: Twin) -> None:
        self.twin, self.dice = twin, twin.dice
        self.steps = {self.create: 4, self.describe: 4, self.delete: 2}

    def _seldom(self, usual: object, *unusual: object) -> object:
        """An ACL has many fields, and most ACLs should be good."""
        return self.dice.mostly(usual, usual, usual, self.dice.choice(unusual))

    def _acl(self) -> Message:
        dice, seldom = self.dice, self._seldom
        kind = dice.any(_TOPIC, _TOPIC, _GROUP, _CLUSTER, _TRANSACTIONAL_ID)
        name = "kafka-cluster" if kind == _CLUSTER else dice.any("a", "ab", "*")
        return {
            "ResourceType": seldom(kind, 0, _ANY, 6, 7, 99),
            "ResourceName": seldom(name, "", "other"),
            "ResourcePatternType": seldom(dice.any(_LITERAL, _PREFIXED), 0, _ANY, _MATCH),
            "Principal": seldom(dice.any("User:a", "User:*"), "", "a", "Group:a"),
            "Host": seldom(dice.any("*", "127.0.0.1"), "", "name"),
            "Operation": seldom(dice.any(2, 3, 4, 8), 0, _ANY, 13, 15, 99),
            "PermissionType": seldom(dice.any(2, 3), 0, _ANY),
        }

    def _filter(self) -> Message:
        acl = self._acl()

        def perhaps(field: str, anything: object) -> object:
            return acl[field] if self.dice.flip(0.3) else anything

        return {
            "ResourceTypeFilter": perhaps("ResourceType", _ANY),
            "ResourceNameFilter": perhaps("ResourceName", None),
            "PatternTypeFilter": perhaps("ResourcePatternType", self.dice.any(_ANY, _MATCH)),
            "PrincipalFilter": perhaps("Principal", None),
            "HostFilter": perhaps("Host", None),
            "Operation": perhaps("Operation", _ANY),
            "PermissionType": perhaps("PermissionType", _ANY),
        }

    def create(self) -> None:
        acls = self.dice.few(self._acl)
        self.twin.call("CreateAcls", Creations=self.dice.mostly(acls, acls + acls[:1]))

    def describe(self) -> None:
        self.twin.call("DescribeAcls", **self._filter())

    def delete(self) -> None:
        self.twin.call("DeleteAcls", Filters=self.dice.few(self._filter))


class Quotas:
    """No limit is so low that it would hold a request back."""

    def __init__(self, twin: Twin) -> None:
        self.twin, self.dice = twin, twin.dice
        self.steps = {self.alter: 3, self.describe: 3}

    def _name(self) -> str | None:
        return self.dice.any(self.twin.name("a"), self.twin.name("b c"), None) or None

    def _kinds(self) -> list[str]:
        usual = self.dice.any(["user"], ["client-id"], ["user", "client-id"])
        return list(self.dice.mostly(usual, [], ["user", "user"], ["other"], [""], ["user", "ip"]))

    def alter(self) -> None:
        dice = self.dice

        def operation() -> Message:
            key = dice.any("producer_byte_rate", "consumer_byte_rate", "request_percentage")
            value = dice.mostly(dice.any(1e9, 2e9), 0, -1, 1e9 + 0.5, 1e30)
            key = dice.mostly(key, "other", "connection_creation_rate", "controller_mutation_rate")
            return {"Key": key, "Value": value, "Remove": dice.flip(0.25)}

        def entry() -> Message:
            entity = [
                {"EntityType": it, "EntityName": dice.mostly(self._name(), "")}
                for it in self._kinds()
            ]
            operations = dice.few(operation, lambda it: it["Key"])
            return {"Entity": entity, "Ops": dice.mostly(operations, operations, operations * 2)}

        entries = dice.few(entry, lambda it: repr(it["Entity"]))
        self.twin.call("AlterClientQuotas", Entries=entries, ValidateOnly=dice.flip(0.2))

    def describe(self) -> None:
        def component(kind: str) -> Message:
            match = self.dice.any((0, self.twin.name("a")), (1, None), (2, None))
            how, name = self.dice.mostly(match, (0, None), (1, "a"), (2, "a"), (3, None))
            return {"EntityType": kind, "MatchType": how, "Match": name}

        components = [
            component(kind) for kind in self.dice.any(self._kinds(), self._kinds(), [], ["ip"])
        ]
        self.twin.call("DescribeClientQuotas", Components=components, Strict=self.dice.flip())


class Users:
    def __init__(self, twin: Twin) -> None:
        self.twin, self.dice = twin, twin.dice
        self.steps = {self.alter: 3, self.describe: 2}

    def _name(self) -> str:
        return str(self.dice.mostly(self.twin.name(self.dice.any("a", "b", "c=,")), ""))

    def _mechanism(self) -> int:
        return int(self.dice.mostly(self.dice.any(1, 2), 0, 3))

    def alter(self) -> None:
        dice = self.dice

        def upsertion() -> Message:
            rounds = {"Iterations": dice.mostly(dice.any(4096, 16384), 4095, 16385, -1)}
            return credential(self._name(), self._mechanism(), 1) | rounds

        def deletion() -> Message:
            return {"Name": self._name(), "Mechanism": self._mechanism()}

        self.twin.call(
            "AlterUserScramCredentials",
            Upsertions=dice.any([upsertion()], [upsertion()], dice.few(upsertion), []),
            Deletions=dice.any([], [], [deletion()]),
        )

    def describe(self) -> None:
        users = [{"Name": name} for name in self.dice.few(self._name)]
        # Kafka gives no answer at all when it denies a null list.
        everyone: list[Message] | None = None if self.twin.link is self.twin.operator else []
        self.twin.call(
            "DescribeUserScramCredentials", Users=self.dice.any(everyone, users, users, users * 2)
        )
