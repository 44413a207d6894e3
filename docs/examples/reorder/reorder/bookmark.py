"""A partition's progress, and how a commit carries it to the next owner."""

import base64
import itertools
import zlib
from typing import NamedTuple, Self

from kafka import OffsetAndMetadata

# Brokers refuse a commit with more metadata than `offset.metadata.max.bytes`, by default 4096.
MAX_NOTE_LENGTH = 4000
_NOTE_PREFIX = "reorder1:"


class Bookmark(NamedTuple):
    """A partition's progress: all offsets below `end` are done, except the `unfinished` ones."""

    unfinished: tuple[int, ...]
    end: int

    @property
    def offset(self) -> int:
        return self.unfinished[0] if self.unfinished else self.end

    def to_commit(self) -> OffsetAndMetadata:
        """If the note would be too long it tells of fewer offsets, and the rest may be repeated."""
        steps = (str(b - a) for a, b in itertools.pairwise((0, *self.unfinished, self.end)))
        note = _NOTE_PREFIX + base64.b64encode(zlib.compress(" ".join(steps).encode())).decode()
        if len(note) <= MAX_NOTE_LENGTH:
            return OffsetAndMetadata(self.offset, note, -1)
        half = len(self.unfinished) // 2
        return Bookmark(self.unfinished[:half], self.unfinished[half]).to_commit()

    @classmethod
    def from_commit(cls, commit: OffsetAndMetadata) -> Self:
        """A note counts only beside the offset that it was written for: a reset skips nothing."""
        plain = cls((), commit.offset)
        if not (commit.metadata or "").startswith(_NOTE_PREFIX):
            return plain
        try:
            steps = zlib.decompress(base64.b64decode(commit.metadata.removeprefix(_NOTE_PREFIX)))
            *unfinished, end = itertools.accumulate(map(int, steps.split()))
        except (ValueError, zlib.error):
            return plain
        noted = cls(tuple(unfinished), end)
        return noted if noted.offset == commit.offset else plain
