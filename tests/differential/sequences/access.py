"""The other sequences' requests, from a user who has few rights or none."""

from differential.schema import Message
from differential.sequences.cluster import Cluster
from differential.sequences.configs import Configs
from differential.sequences.reading import Reading
from differential.sequences.records import Writing
from differential.sequences.sasl import Logins
from differential.sequences.security import Acls, Quotas, Users
from differential.sequences.stock import Stock
from differential.sequences.topics import Topics
from differential.sequences.transactions import Transactor
from differential.twin import Twin

_TOPIC, _GROUP, _TRANSACTIONAL_ID = 2, 3, 5
_READ, _WRITE, _DESCRIBE, _DESCRIBE_CONFIGS = 3, 4, 8, 10
_LITERAL, _ALLOW = 3, 3


def run(twin: Twin) -> None:
    stock, logins = Stock(twin, a={}, b={}), Logins(twin)
    producer = Transactor(twin, stock)

    def right(kind: int, name: str) -> Message:
        return {
            "ResourceType": kind,
            "ResourceName": name,
            "ResourcePatternType": _LITERAL,
            "Principal": f"User:{logins.user}",
            "Host": "*",
            "Operation": twin.dice.any(_READ, _WRITE, _DESCRIBE, _DESCRIBE_CONFIGS),
            "PermissionType": _ALLOW,
        }

    resources = (_TOPIC, stock.names[0]), (_GROUP, producer.group), (_TRANSACTIONAL_ID, producer.id)
    twin.call("CreateAcls", Creations=[right(*it) for it in resources if twin.dice.flip()])
    steps = [*Topics(twin).steps, *Writing(twin, stock).steps, *Reading(twin, stock).steps]
    steps += [*producer.steps, *producer.offsets.steps, *Configs(twin, stock).steps]
    steps += [*Cluster(twin, stock).steps, *Acls(twin).steps, *Quotas(twin).steps]
    steps += Users(twin).steps
    for step in twin.dice.sample(steps, len(steps)):
        if twin.link is twin.operator or not twin.link.is_open:
            twin.link = logins.scram()
        step()
