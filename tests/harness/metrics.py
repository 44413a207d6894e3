"""Reading a node's HTTP port."""

from dataclasses import dataclass
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample


@dataclass(frozen=True)
class Page:
    status: int
    text: str


def http_get(address: str, path: str, timeout: float = 10) -> Page:
    connection = HTTPConnection(address, timeout=timeout)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return Page(response.status, response.read().decode())
    finally:
        connection.close()


class Metrics:
    """One scrape of `/metrics`."""

    def __init__(self, text: str) -> None:
        self.text = text
        families = text_string_to_metric_families(text)
        self._samples = [sample for family in families for sample in family.samples]

    def samples(self, name: str, /, **labels: object) -> list[Sample]:
        """The series of this name that have all the given labels."""
        wanted = {label: str(value) for label, value in labels.items()}
        return [s for s in self._samples if s.name == name and wanted.items() <= s.labels.items()]

    def total(self, name: str, /, **labels: object) -> float:
        """The sum of those series; 0 if there is none yet."""
        return sum(sample.value for sample in self.samples(name, **labels))

    def value(self, name: str, /, **labels: object) -> float:
        """The value of exactly one series."""
        found = self.samples(name, **labels)
        assert len(found) == 1, f"{len(found)} series match {name} {labels}"
        return found[0].value
