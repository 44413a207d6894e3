"""What one broker did in one suite at one size, kept as JSON after every case."""

import json
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from compat.case import Case, Scenario, State


@dataclass(frozen=True)
class Result:
    state: State
    reason: str
    seconds: float
    attempts: int


def key_of(case: Case) -> str:
    """A test may be listed for several scenarios."""
    return case.name if case.scenario is Scenario.DEFAULT else f"{case.name}@{case.scenario}"


class Results:
    def __init__(self, root: Path, suite: str, nodes: int, broker: str) -> None:
        self.folder = root / f"{suite}-{nodes}-{broker}"
        self._file = self.folder / "results.json"
        self._lock = threading.Lock()
        saved = json.loads(self._file.read_text()) if self._file.exists() else {}
        self._results = {
            key: Result(**{**fields, "state": State(fields["state"])})
            for key, fields in saved.items()
        }

    def get(self, case: Case) -> Result | None:
        return self._results.get(key_of(case))

    def state(self, case: Case) -> State | None:
        result = self.get(case)
        return result.state if result else None

    def log(self, case: Case, attempt: int) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / f"{key_of(case).replace(':', '-')}-{attempt}.log"

    def record(self, case: Case, result: Result | None) -> None:
        """None forgets what an earlier run saw."""
        with self._lock:
            self._results.pop(key_of(case), None)
            if result:
                self._results[key_of(case)] = result
            self.folder.mkdir(parents=True, exist_ok=True)
            staged = self._file.with_suffix(".new")
            fields = {key: asdict(each) for key, each in sorted(self._results.items())}
            staged.write_text(json.dumps(fields, indent=1) + "\n")
            staged.replace(self._file)
