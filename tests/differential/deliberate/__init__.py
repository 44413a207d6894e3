"""Every difference from Kafka that is meant. `make docs` writes their texts into the manual."""

from differential.deliberate import groups, records, requests, security, settings
from differential.deliberate.rules import Rule
from differential.findings import Difference

SECTIONS = {
    "What is offered, and bad requests": requests.DIFFERENCES,
    "Topics, records and transactions": records.DIFFERENCES,
    "Groups": groups.DIFFERENCES,
    "Settings": settings.DIFFERENCES,
    "Security": security.DIFFERENCES,
}
DELIBERATE = [known for section in SECTIONS.values() for known in section]


def explain(difference: Difference) -> Rule | None:
    rules = (rule for known in DELIBERATE for rule in known.rules)
    return next((rule for rule in rules if rule.matches(difference)), None)
