"""The links and groups of a document. Nothing here recurses, since a chain may be thousands of steps long."""

from collections import deque

from nbrail.model.document import PipelineDocument


def depths(needs: dict[str, list[str]]) -> dict[str, int]:
    """The length of the longest path to each step. Steps in or after a cycle are left out."""
    waiting = {step: {each for each in needed if each in needs} for step, needed in needs.items()}
    followers: dict[str, list[str]] = {step: [] for step in needs}
    for step, needed in waiting.items():
        for each in needed:
            followers[each].append(step)
    found = {step: 0 for step, needed in waiting.items() if not needed}
    ready = deque(found)
    while ready:
        done = ready.popleft()
        for step in followers[done]:
            waiting[step].discard(done)
            if not waiting[step]:
                found[step] = found[done] + 1
                ready.append(step)
    return found


def cycles(needs: dict[str, list[str]]) -> list[list[str]]:
    """Cycles that share no step. In each, a step needs the next, and the last needs the first."""
    found = []
    settled: set[str] = set()
    for start in needs:
        path = {} if start in settled else {start: iter(needs[start])}
        while path:
            step = next(reversed(path))
            needed = next(path[step], None)
            if needed is None:
                settled.add(path.popitem()[0])
            elif needed in path:
                cycle = list(path)[list(path).index(needed) :]
                found.append(cycle)
                settled.update(path.popitem()[0] for _ in cycle)
            elif needed in needs and needed not in settled:
                path[needed] = iter(needs[needed])
    return found


def with_sound_layout(document: PipelineDocument) -> PipelineDocument:
    """Drops, in place, what refers to a step or group that has gone. That is no reason to refuse a run."""
    groups = {group.id: group for group in document.groups}
    for cycle in cycles({group.id: [group.group] if group.group else [] for group in document.groups}):
        groups[cycle[0]].group = None
    for member in document.parts():
        if member.group is not None and member.group not in groups:
            member.group = None
    known = {*groups, *(step.id for step in document.steps)}
    for comment in document.comments:
        comment.attached_to = [each for each in dict.fromkeys(comment.attached_to) if each in known]
    return document
