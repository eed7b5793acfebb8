"""Finds the statements of a parameters cell that must run after an override."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Statement:
    code: str
    reads: set[str]
    assigns: set[str]
    # Objects that it may change in place, as `paths.append(name)` does.
    mutates: set[str]

    @property
    def writes(self) -> set[str]:
        return self.assigns | self.mutates


def find_statements_to_repeat(statements: list[Statement], overridden_names: set[str]) -> list[Statement]:
    """Return the statements that depend on an override, and those that reinitialize the other names they use."""
    candidates = [
        (index, statement)
        for index, statement in enumerate(statements)
        if not statement.writes or not (statement.assigns or statement.mutates) <= overridden_names
    ]
    last_write_indexes = {name: index for index, statement in candidates for name in statement.writes}
    stale_names = set(overridden_names)
    rebuilt_names: set[str] = set()
    selected_indexes: set[int] = set()
    while True:
        matches = [
            (index, statement)
            for index, statement in candidates
            if index not in selected_indexes and (statement.reads & stale_names or statement.writes & rebuilt_names)
        ]
        if not matches:
            return [statements[index] for index in sorted(selected_indexes)]
        for index, statement in matches:
            selected_indexes.add(index)
            reassigned_names = {name for name in statement.reads if last_write_indexes.get(name, -1) > index}
            stale_names |= statement.writes
            rebuilt_names |= (statement.writes | reassigned_names) - overridden_names


def find_deferrable_statements(statements: list[Statement], repeated: list[Statement]) -> set[Statement]:
    """Return the `repeated` statements that need not run with the defaults, since no other statement reads them.

    Skipping them keeps a statement such as `rows = load(path)` from running on the default path first.
    """
    deferrable = set(repeated)
    required = [statement for statement in statements if statement not in deferrable]
    for statement in required:
        dependencies = [candidate for candidate in deferrable if candidate.writes & statement.reads]
        deferrable.difference_update(dependencies)
        required += dependencies
    return deferrable
