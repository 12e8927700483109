"""From the named sizes of one sample to shape patterns that hold at other ranks and axes.

Each way of being more general is a guess. It is kept if both frameworks take the cases that the
checker draws from it. The most general guess is tried first.
"""

from collections.abc import Iterator

from opkit.infer.description import Cases, Description
from opkit.infer.probing import Prober
from opkit.infer.sizes import Sizes
from opkit.run.tensors import items_of

Words = dict[str, list[str]]
"""The dimensions of each tensor, each as a name or a number."""


def with_patterns(prober: Prober, description: Description, sizes: Sizes) -> Description:
    words = {
        name: [
            sizes.name_at((name, place)) or str(size)
            for place, size in enumerate(items_of(description.sample[name])[0].shape)
        ]
        for name in description.tensors
    }
    if not words:
        return description
    plain = description.with_cases(_shapes(words, sizes))
    guesses = [*_along_axis(plain, words, sizes)]
    batched = [plain.with_cases(each) for each in _batched(words, sizes)]
    guesses += filter(None, map(_with_any_axes, [*batched, plain]))
    found = next(filter(prober.holds, [*guesses, *batched]), plain)
    found = next((e for e in _broadcasting(found) if prober.holds(e, broadcasts=True)), found)
    if all(found.cases[name]["shape"] in ("*batch", "*dims") for name in words):
        return found.with_cases({name: {"shape": None} for name in words})  # It is the default.
    return found


def _shapes(words: Words, sizes: Sizes) -> Cases:
    def ruled(word: str) -> str:
        return f"{word}[{sizes.rules[word]}]" if word in sizes.rules else word

    return {name: {"shape": " ".join(map(ruled, own))} for name, own in words.items()}


def _axes(description: Description) -> list[str]:
    return [
        each.name
        for each in description.signature
        if each.is_axis
        and each.name in description.reference.passed
        and description.sample[each.name] is not None
        and each.name not in description.reference.adapter.cases
    ]


def _with_any_axes(description: Description) -> Description | None:
    cases: Cases = {}
    for name in _axes(description):
        value = description.sample[name]
        cases[name] = {"choices": None, "axis_of": description.tensors[0]}
        if isinstance(value, list):
            cases[name]["length"] = [len(value)] * 2
    return description.with_cases(cases) if cases else None


def _is_plain(word: str, words: Words, among: list[str], sizes: Sizes) -> bool:
    """Return whether a size has no rule, and stands once in each of these tensors and no other."""
    is_free = word in sizes.values and word not in sizes.pinned and word not in sizes.rules
    return is_free and all(own.count(word) == (name in among) for name, own in words.items())


def _along_axis(description: Description, words: Words, sizes: Sizes) -> Iterator[Description]:
    """Yield patterns in which tensors have one shape, except along the one axis."""
    axes, first = _axes(description), next(iter(words.values()))
    if len(axes) != 1 or description.sample[axes[0]] != -1 or not first:
        return
    alike = [name for name, own in words.items() if own and own[:-1] == first[:-1]]
    if len(first) == 1:
        alike = alike[:1]
    if not all(_is_plain(word, words, alike, sizes) for word in first[:-1]):
        return
    with_axes = _with_any_axes(description)
    assert with_axes

    def along(word: str) -> str:
        rule = f",{sizes.rules[word]}" if word in sizes.rules else ""
        return f"*dims[{axes[0]}={word}{rule}]"

    if not _is_plain(first[-1], words, alike, sizes):
        yield with_axes.with_cases({name: {"shape": along(words[name][-1])} for name in alike})
    elif description.types[alike[0]] == "Tensor[]":
        yield with_axes.with_cases({name: {"shape": along("_")} for name in alike})


def _batched(words: Words, sizes: Sizes) -> Iterator[Cases]:
    """Yield patterns that begin with any number of dimensions, in place of more and then fewer."""
    first = next(iter(words.values()))
    sharing = [name for name, own in words.items() if own[:1] == first[:1]]
    for count in range(len(first), -1, -1):
        leading = first[:count]
        is_shared = all(words[name][:count] == leading for name in sharing)
        if not is_shared or not all(_is_plain(word, words, sharing, sizes) for word in leading):
            continue
        groups = [sharing] if count else [list(words), sharing, sharing[:1]]
        for group in dict.fromkeys(map(tuple, groups)):
            yield _shapes({name: ["*batch", *words[name][count:]] for name in group}, sizes)


def _broadcasting(description: Description) -> Iterator[Description]:
    shapes = {name: description.cases[name]["shape"] for name in description.tensors}
    batched = [name for name, shape in shapes.items() if shape.startswith("*batch")]
    if len(batched) > 1 or any(description.types[name] == "Tensor[]" for name in batched):
        for group in filter(None, (batched, batched[1:])):
            cases = {name: {"shape": shapes[name].replace("*", "*#")} for name in group}
            yield description.with_cases(cases)
