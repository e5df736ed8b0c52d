"""Everything in a take's log but the sensors' bytes."""

from typing import TypeVar

from m3pd.sync.layout import TakeFolder
from m3pd.sync.rawlog import Chunk, LogReader
from m3pd.sync.records import Message

_Kind = TypeVar("_Kind", bound=Message)


class Messages(list[tuple[int, Message]]):
    """Each with its Unix nanoseconds, in the order written."""

    def of(self, kind: type[_Kind]) -> list[tuple[int, _Kind]]:
        return [(at_ns, message) for at_ns, message in self if isinstance(message, kind)]


def read_messages(take: TakeFolder) -> Messages:
    return Messages(
        (at_ns, content)
        for at_ns, content in LogReader(take, chunks=False)
        if not isinstance(content, Chunk)
    )
