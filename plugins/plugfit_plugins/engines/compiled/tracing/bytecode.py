"""What a function's code can do, read from its bytecode without running it."""

import dis
import functools
import itertools
import types
from typing import NamedTuple

FILE_READERS = {"load", "loadtxt", "genfromtxt", "fromfile"}
# Attributes by which code can tell a stand-in from a number, or read what is not an argument.
_REVEALING = {"__class__", "dtype", "ndim", "isscalar", "result_type", "issubdtype", "random"}
_REVEALING |= FILE_READERS
_MUTATING = {"append", "appendleft", "extend", "insert", "pop", "popitem", "remove", "clear", "add"}
_MUTATING |= {"update", "setdefault", "move_to_end", "sort", "fill", "put", "copyto", "out"}
_ASSIGNING = {"STORE_ATTR", "STORE_GLOBAL", "DELETE_ATTR", "DELETE_GLOBAL"}
_SETTERS = {"__dict__", "__setattr__"}
_STORING = {"STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"}
_NOT_FALLING_THROUGH = ("JUMP_FORWARD", "JUMP_BACKWARD", "RETURN_", "RAISE_", "RERAISE")


class Reading(NamedTuple):
    """Of one function, with the functions and comprehensions that are written inside it."""

    globals: frozenset[str]
    imports: frozenset[str]
    identifiers: frozenset[str]  # the globals and attributes that it spells out
    names: frozenset[str]  # those and its strings: all that it may use as attributes
    catches: bool  # exceptions
    inspects: bool  # it does that, or asks what kind of thing it was given
    assigns: bool  # to an attribute, a global or a variable of its closure
    rebinds: bool  # to one of the last two
    mutates: bool  # some container or array, which may be one of its own
    augments: bool  # it has an assignment such as `+=`, which changes an array in place


@functools.lru_cache(maxsize=256)
def answer_that_leaves_loop(code: types.CodeType, offset: int) -> bool | None:
    """Of the condition that is being tested at this offset: the one answer, if there is one, after
    which the innermost loop round it does not come back to it."""
    steps = list(dis.get_instructions(code))
    following = {step.offset: after.offset for step, after in itertools.pairwise(steps)}
    jumps = {step.offset: step.argval for step in steps if step.opcode in dis.hasjrel}
    tests = (s for s in steps if s.offset >= offset and s.opname.endswith(("IF_TRUE", "IF_FALSE")))
    heads = [target for source, target in jumps.items() if target <= offset <= source]
    if not heads or (test := next(tests, None)) is None:
        return None
    dead_ends = {step.offset for step in steps if step.opname.startswith(_NOT_FALLING_THROUGH)}

    def comes_back(first: int) -> bool:
        reached = [first]
        for place in reached:
            if place >= max(heads):
                onward = [jumps.get(place), None if place in dead_ends else following.get(place)]
                reached += [each for each in onward if each is not None and each not in reached]
        return test.offset in reached

    jumps_if = test.opname.endswith("IF_TRUE")
    after_jump, otherwise = comes_back(jumps[test.offset]), comes_back(following[test.offset])
    return None if after_jump == otherwise else jumps_if == otherwise


def is_raise_statement(code: types.CodeType, offset: int) -> bool:
    """Whether the instruction at this offset is a `raise`, or that of an `assert`."""
    return dis.opname[code.co_code[offset]] == "RAISE_VARARGS"


@functools.lru_cache(maxsize=1024)
def read(code: types.CodeType) -> Reading:
    """Read a function's `__code__`."""
    codes, texts = [code], set()
    for outer in codes:
        codes += [item for item in outer.co_consts if isinstance(item, types.CodeType)]
        for item in outer.co_consts:  # the names of keywords come in tuples
            texts |= {s for s in (item if type(item) is tuple else [item]) if type(s) is str}
    steps = [step for each in codes for step in dis.get_instructions(each)]
    operations = [step.opname for step in steps]
    names = {name for each in codes for name in each.co_names}

    def arguments(*wanted: str) -> frozenset[str]:
        return frozenset(step.argval for step in steps if step.opname in wanted)

    catches = operations.count("PUSH_EXC_INFO") > operations.count("WITH_EXCEPT_START")
    rebinds = not arguments("STORE_DEREF").isdisjoint(code.co_freevars)
    return Reading(
        globals=arguments("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"),
        imports=arguments("IMPORT_NAME"),
        identifiers=frozenset(names),
        names=frozenset(names | texts),
        catches=catches,
        inspects=catches or "MATCH_CLASS" in operations or bool(_REVEALING & names),
        assigns=rebinds or bool(_ASSIGNING & {*operations} or _SETTERS & names),
        rebinds=rebinds or "STORE_GLOBAL" in operations,
        augments=any(step.opname == "BINARY_OP" and step.argrepr.endswith("=") for step in steps),
        mutates=bool(_STORING & {*operations} or _MUTATING & (names | texts)),
    )
