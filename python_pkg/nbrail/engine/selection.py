"""`--only`, `--from` and `--to`."""

from nbrail.errors import BadInput, did_you_mean
from nbrail.model.request import RunRequest

from .graph import Item, Node, Scope


class Selection:
    def __init__(self, root: Scope, request: RunRequest) -> None:
        self._root = root
        self.is_partial = bool(request.only or request.from_steps or request.to_steps)
        self._whole: set[str] = set()
        # Single items of a fan-out, and single steps of an included pipeline.
        self._parts: list[str] = []

        firsts, lasts = ([self._find(name) for name in names] for names in (request.from_steps, request.to_steps))
        if firsts or lasts:
            later = _reached([node for node, _ in firsts], downstream=True) if firsts else set(root.sequence)
            earlier = _reached([node for node, _ in lasts], downstream=False) if lasts else set(root.sequence)
            if not later & earlier:
                raise BadInput("No step lies between --from and --to.")
            self._whole = {node.name for node in later & earlier}
            for node, part in (*firsts, *lasts):
                if part and part.endswith("]") and node.name in self._whole:
                    self._parts.append(part)
            self._whole -= {part.partition("[")[0] for part in self._parts}
        for node, part in map(self._find, request.only):
            if part:
                self._parts.append(part)
            else:
                self._whole.add(node.name)

    def includes(self, leaf: Item) -> bool:
        assert leaf.record
        if not self.is_partial or leaf.record.node in self._whole:
            return True
        return any(_is_within(leaf.name, part) or _is_within(part, leaf.name) for part in self._parts)

    def replace(self, names: list[str]) -> None:
        self.is_partial, self._whole, self._parts = len(names) < len(self._root.nodes), set(names), []

    def unmatched(self) -> list[str]:
        """Parts that no step has turned out to have as its name."""
        names = [leaf.name for leaf in self._root.leaves()]
        return [part for part in self._parts if not any(_is_within(name, part) for name in names)]

    def _find(self, name: str) -> tuple[Node, str | None]:
        """The node, and the name again if it means only a part of the node."""
        nodes = self._root.nodes
        labelled = [node for node in nodes.values() if node.step.label == name]
        if name in nodes or len(labelled) == 1:
            return nodes.get(name) or labelled[0], None
        for node in nodes.values():
            leaves = [leaf.name for leaf in node.leaves()]
            may_appear = any(_is_within(name, leaf.name) and not leaf.node.unfolded for leaf in node.leaves())
            if may_appear or any(_is_within(leaf, name) for leaf in leaves):
                return node, name
        known = [*nodes, *(leaf.name for leaf in self._root.leaves())]
        raise BadInput(f"There is no step '{name}'.{did_you_mean(name, known)}")


def _is_within(name: str, outer: str) -> bool:
    return name == outer or name.startswith((f"{outer}/", f"{outer}["))


def _reached(starts: list[Node], *, downstream: bool) -> set[Node]:
    """By real links. The order of an Elyra file does not make one step lead to another."""
    reached = set(starts)
    sequence = starts[0].scope.sequence
    for node in sequence if downstream else reversed(sequence):
        if downstream and reached.intersection(node.needs):
            reached.add(node)
        elif not downstream and node in reached:
            reached.update(node.needs)
    return reached
