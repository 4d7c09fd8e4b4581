"""The user's own words about runs: names, tags and notes. They are stored as typed."""

import unicodedata
from collections.abc import Iterable

from rdt.errors import InputError
from workbench.store.database import Database
from workbench.store.lifecycle import update_run

LONGEST_NAME = 200
LONGEST_NOTES = 100_000


def check_text(kind: str, text: str, longest: int = LONGEST_NAME, allowed: str = "") -> str:
    """Refuse control characters, which a terminal would obey rather than show."""
    if len(text) > longest:
        raise InputError(f"The {kind} has {len(text):,} characters. Keep it to {longest:,}.")
    for character in text:
        if unicodedata.category(character) in ("Cc", "Cs") and character not in allowed:
            raise InputError(f"The {kind} holds {character!a}, which cannot be shown. Remove it.")
    return text


def set_name(store: Database, run_id: int, name: str) -> None:
    """An empty name goes back to the one made of the run's settings."""
    update_run(store, run_id, name=check_text("name", name))


def set_notes(store: Database, run_id: int, notes: str) -> None:
    update_run(store, run_id, notes=check_text("note", notes, LONGEST_NOTES, allowed="\n\t"))


def change_tags(
    store: Database, run_ids: Iterable[int], add: Iterable[str] = (), remove: Iterable[str] = ()
) -> None:
    added = [check_text("tag", tag) for tag in add if tag]
    removed = [check_text("tag", tag) for tag in remove]
    with store.transaction() as connection:
        for run_id in run_ids:
            connection.executemany(
                "DELETE FROM tags WHERE run_id = ? AND tag = ?", [(run_id, tag) for tag in removed]
            )
            connection.executemany(
                "INSERT OR IGNORE INTO tags SELECT id, ? FROM runs WHERE id = ?",
                [(tag, run_id) for tag in added],
            )
            update_run(store, run_id)
