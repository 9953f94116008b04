"""The definitions that changed between two releases and that the probe made use of, the likeliest first."""

import ast
import difflib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_env.code.definitions import FUNCTIONS, IMPORTS, Definition, Module, meaning, names_in
from bisect_env.code.divergence import Mismatch
from bisect_env.code.edits import Edit, Pair
from bisect_env.code.traces import Place, Trace

_ALIKE = 0.6
_SMALL = 400


@dataclass(frozen=True)
class Suspect:
    file: str
    name: str
    edits: tuple[Edit, ...]
    """Together they take it back."""
    only_at_import: bool = False


def with_new_names(good: Trace, bad: Trace) -> Trace:
    """Gives the good release's functions the names that they have in the bad one, so that a rename is no change."""
    renamed = dict(_renamed(good, bad))
    used = [{word for each in side.modules.values() for word in _found(renamed, each.text)} for side in (good, bad)]
    renamed = {old: new for old, new in renamed.items() if old not in used[1] and new not in used[0]}
    if not renamed:
        return good
    pattern = re.compile(rf"\b(?:{'|'.join(renamed)})\b")
    texts = {file: pattern.sub(lambda old: renamed[old[0]], each.text) for file, each in good.modules.items()}
    changed = {file: Module(text) for file, text in texts.items() if text != good.modules[file].text}
    return replace(good, modules=good.modules | changed)


def _found(renamed: Mapping[str, str], text: str) -> list[str]:
    return [word for pair in renamed.items() for word in pair if word in text and re.search(rf"\b{word}\b", text)]


def _renamed(good: Trace, bad: Trace) -> Iterator[tuple[str, str]]:
    """A caller names the new function where it named the old, the old is gone, and the two are much alike."""
    sides = [_changed_functions(good, bad), _changed_functions(bad, good)]
    by_name = [{each.short_name: each for each in side.values()} for side in sides]
    gone, added = (by_name[at].keys() - by_name[1 - at].keys() for at in (0, 1))
    likeness = {}
    for place in sides[0].keys() & sides[1].keys():
        before, after = (names_in([side[place].node]) for side in sides)
        for pair in itertools.product(before & gone, after & added):
            words = [re.findall(r"\w+|\S", ast.unparse(by_name[at][pair[at]].node)) for at in (0, 1)]
            likeness[pair] = difflib.SequenceMatcher(None, words[0], words[1]).ratio()
    for old, new in sorted(likeness, key=lambda pair: (-likeness[pair], pair)):
        if likeness[old, new] >= _ALIKE and old in gone and new in added:
            gone.remove(old)
            added.remove(new)
            yield old, new


def _changed_functions(trace: Trace, other: Trace) -> dict[Place, Definition]:
    """All those of the files that differ."""
    changed = {file: module for file, module in trace.modules.items() if other.modules.get(file) is not module}
    found = {(file, each.name): each for file, module in changed.items() for each in module.definitions.values()}
    return {place: each for place, each in found.items() if isinstance(each.node, FUNCTIONS)}


def ranked(good: Trace, bad: Trace, leads: Sequence[Mismatch]) -> list[Suspect]:
    """First comes the innermost that was under way at each lead, then small edits that speak of what differs there.

    Then come the outer callers, and then all others, the smallest first, since those seldom crash.
    """
    alike = defaultdict[tuple[Edit, ...], list[Suspect]](list)  # one statement may set several names
    for each in _Comparison(good, bad).suspects():
        alike[each.edits].append(each)
    found = [replace(some[0], name=", ".join(each.name for each in some)) for edits, some in alike.items() if edits]
    places = {(each.file, each.name) for each in found}
    stacks = [[at for call in lead.call.stack if (at := bad.place(call.file, call.line)) in places] for lead in leads]
    nearest = [stack[0] for stack in stacks if stack]
    further = [at for row in itertools.zip_longest(*stacks) for at in row if at]
    stems = {word[:4] for lead in leads if not lead.is_a_result for word in re.findall(r"[a-z]{4,}", lead.slot[1])}

    def rank(suspect: Suspect) -> tuple[object, ...]:
        lines, place = bad.modules[suspect.file].lines, (suspect.file, suspect.name)
        text = "".join(each.text + "".join(lines[each.start : each.stop]) for each in suspect.edits)
        is_related = len(text) < _SMALL and any(stem in text for stem in stems)
        orders = (order.index(place) if place in order else len(order) for order in (nearest, further))
        return suspect.only_at_import, next(orders), not is_related, next(orders), len(text), place

    return sorted(found, key=rank)


class _Comparison:
    def __init__(self, good: Trace, bad: Trace) -> None:
        self._good, self._bad = good, bad
        self._changed = [file for file, module in bad.modules.items() if good.modules.get(file) is not module]
        self._ran = _ran(bad), _ran(good)
        self._gone: dict[tuple[str, int], list[tuple[Module, Definition]]] = defaultdict(list)
        """What a file of the good release defined, and no longer does."""
        for file, module in good.modules.items():
            if (now := bad.modules.get(file)) is not module:
                for key, each in module.definitions.items():
                    kept = now and now.definitions.get(key)
                    if not isinstance(each.node, IMPORTS) and (not kept or isinstance(kept.node, IMPORTS)):
                        self._gone[key].append((module, each))
        self._mentioned = self._names_used_by(bad.ran)
        self._mentioned_later = self._names_used_by(
            [at for at, only_at_import in bad.ran.items() if not only_at_import]
        )
        self._busy_classes = {
            (file, name.rpartition(".")[0]) for (file, name), idle in self._ran[0].items() if not idle
        }
        self._methods = [_method_names(side) for side in (good, bad)]

    def suspects(self) -> Iterator[Suspect]:
        for file in self._changed:
            module, before = self._bad.modules[file], self._good.modules.get(file)
            for key, each in module.definitions.items():
                if (only_at_import := self._use_of(file, each)) is not None:
                    yield Suspect(file, each.name, tuple(self._edits(file, key, each)), only_at_import)
            for each in before.definitions.values() if before else ():
                yield from self._lost_method(file, each)

    def _names_used_by(self, ran: Iterable[tuple[str, int]]) -> set[str]:
        functions = {self._bad.function(file, line) for file, line in ran}
        names = names_in([each.node for each in functions if each])
        values = [each for file in self._changed for each in self._bad.modules[file].definitions.values()]
        for value in reversed(values):  # a constant is made from those above it
            if isinstance(value.node, ast.Assign | ast.AnnAssign) and value.short_name in names:
                names |= names_in([value.node])
        return names

    def _use_of(self, file: str, definition: Definition) -> bool | None:
        """None if it is not used, and else whether that may be only during imports."""
        if isinstance(definition.node, FUNCTIONS):
            return self._ran[0].get((file, definition.name))
        if isinstance(definition.node, ast.ClassDef):
            return None
        if definition.short_name not in self._mentioned:
            return None
        is_of_an_idle_class = bool(definition.owner) and (file, definition.owner) not in self._busy_classes
        is_idle = is_of_an_idle_class or definition.short_name not in self._mentioned_later
        return is_idle or isinstance(definition.node, IMPORTS)

    def _edits(self, file: str, key: tuple[str, int], bad: Definition) -> list[Edit]:
        module, before = self._bad.modules[file], self._good.modules.get(file)
        if isinstance(bad.node, IMPORTS) and self._gone.get(key):  # it has moved, and is compared where it now is
            return []
        own = before.definitions.get(key) if before else None
        if len(moved := self._gone.get(key, [])) == 1 and (own is None or isinstance(own.node, IMPORTS)):
            before, own = moved[0]
        if before and own:
            is_same = before.text_of(own) == module.text_of(bad) or meaning(own.node) == meaning(bad.node)
            return [] if is_same else Pair(file, before, module).taken_back(own, bad)
        # What is new in a class matters by itself only if it hides what the class inherits.
        if before and bad.owner and before.has(bad.owner) and _may_be_inherited(bad, self._methods[0]):
            return [Pair(file, before, module).removed(bad)]
        return []

    def _lost_method(self, file: str, good: Definition) -> Iterator[Suspect]:
        module = self._bad.modules[file]
        is_lost = good.owner and not module.has(good.name) and (file, good.name) in self._ran[1]
        if is_lost and _may_be_inherited(good, self._methods[1]):
            for last in [each for each in module.definitions.values() if each.owner == good.owner][-1:]:
                edit = Pair(file, self._good.modules[file], module).added(good, after=last)
                yield Suspect(file, good.name, (edit,), self._ran[1][file, good.name])


def _ran(trace: Trace) -> dict[Place, bool]:
    found: dict[Place, bool] = {}
    for (file, line), only_at_import in trace.ran.items():
        if place := trace.place(file, line):
            found[place] = only_at_import and found.get(place, True)
    return found


def _method_names(trace: Trace) -> set[str]:
    """Of the classes in the files where something ran."""
    modules = {trace.modules[file] for file, _ in trace.ran if file in trace.modules}
    return {each.short_name for module in modules for each in module.definitions.values() if each.owner}


def _may_be_inherited(definition: Definition, members: set[str]) -> bool:
    return definition.short_name in members or definition.short_name.startswith("__")
