"""Method resolution order under multiple inheritance, from astroid on declaration-only stubs.

astroid gets nothing but `class C0(C1, C2): pass` lines: with no import and no function body in a stub, it has
no way to reach the checked project's code or any library's.
"""

import functools
import itertools

# astroid's time grows exponentially on dense lattices, so larger ones are searched depth first.
MOST_CLASSES = 14


@functools.lru_cache(maxsize=512)
def linearise(bases: tuple[tuple[int, ...], ...]) -> tuple[int, ...] | None:
    """The order for the last class, where `bases[n]` numbers the bases of class n, all below n."""
    if only := _only_order(bases):
        return only
    if len(bases) > MOST_CLASSES:
        return None
    from astroid import MANAGER, MroError
    from astroid.builder import AstroidBuilder

    stub = "".join(
        f"class C{number}({', '.join(f'C{base}' for base in parents)}): pass\n"
        for number, parents in enumerate(bases)
    )
    module = AstroidBuilder(MANAGER, apply_transforms=False).string_build(stub, "cachelint_stub")
    MANAGER.astroid_cache.pop("cachelint_stub", None)
    try:
        order = module.body[-1].mro()
    except MroError:
        return None
    return tuple(int(node.name[1:]) for node in order if node.root() is module)


def _only_order(bases: tuple[tuple[int, ...], ...]) -> tuple[int, ...] | None:
    """Where the class statements leave no choice, as in a plain diamond, astroid's slow start is spared."""
    pairs = {pair for number, parents in enumerate(bases) for pair in itertools.pairwise((number, *parents))}
    order: list[int] = []
    while left := set(range(len(bases))).difference(order):
        free = left - {later for earlier, later in pairs if earlier in left}
        if len(free) != 1:
            return None
        order += free
    return tuple(order)
