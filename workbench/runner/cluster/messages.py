"""What a task says to the dispatcher. A task that has been dismissed is answered with None."""

from dataclasses import dataclass, field

from rdt.events import Event

Files = dict[str, bytes]  # by path within a folder, in the order in which to write them


@dataclass(frozen=True)
class Begin:
    """May the run start here? Answered with the run and its last checkpoint."""

    node: str
    process: int
    device: str


@dataclass(frozen=True)
class Progress:
    """What is new since the last of these. Answered with whether to go on."""

    events: list[Event]
    log: str = ""
    files: Files = field(default_factory=dict)  # of the run's folder
    workplaces: dict[str, Files] = field(default_factory=dict)  # of each attack that it makes


# The methods of `rdt.corruption.shelf.Shelf`, on the submitting machine's cache.


@dataclass(frozen=True)
class Fetch:
    """Answered with a reference into Ray's object store, if there is such an attack."""

    name: str


@dataclass(frozen=True)
class Claim:
    """Answered with the last maker's checkpoint, unless another run is making the attack."""

    name: str


@dataclass(frozen=True)
class Keep:
    name: str
    content: bytes


@dataclass(frozen=True)
class Release:
    name: str


Message = Begin | Progress | Fetch | Claim | Keep | Release
