"""What one file shows of the project's principals, found in its text so that every file can afford it."""

import functools
import re
from collections import Counter
from collections.abc import Iterator

from cachelint import words

# Every pattern starts with a literal, which lets the engine skip ahead.
_PATTERNS = {
    "bound": (
        re.compile(r"request\.(?:state\.|ctx\.)?([a-z]\w+) = "),
        re.compile(r"g\.(?<= g\.)([a-z]\w+) = "),
        re.compile(r"ContextVar(?:\[[^\n(]*\])?\(\s*[\"']([\w-]+)"),
        re.compile(r"current_([a-z]\w+)(?: = LocalProxy| = Depends)"),
        re.compile(r"Depends\((?:get_)?current_([a-z]\w+)"),
    ),
    "read": (re.compile(r"request\.(?:state\.|ctx\.)?([a-z]\w+)"),),
    "key": (re.compile(r"key = f[\"']([^\n]+)"), re.compile(r"cache\.[gsd]e\w+\(f?[\"']([^\n]+)")),
    "route": (re.compile(r"\"/[\w/-]*[{<](?:\w+:)?(\w+)[}>]/"),),
}
_FIELD = re.compile(r"\{([\w.]+)")
_CLASS = re.compile(r"\nclass (\w+)")
_COLUMN = re.compile(r"\n    (\w+)(?::[^=\n]+)? = ([^\n]*(?:\n {5,}[^\n]*){0,3})")
_REFERENCE = re.compile(r"ForeignKey|foreign_key|OneToOne")
_MENTIONS = {
    "tenant": ("tenant",),
    "organization": ("organization_id", "organisation_id", "org_id", ".organization", "current_org"),
    "workspace": ("workspace_id", "current_workspace"),
    "team": ("team_id", "current_team"),
    "account": ("account_id", "current_account"),
    "realm": ("realm_id", ".realm"),
    "user": ("user_id", "current_user", "request.user", "g.user", "user.id"),
}


def signs_in(text: str, own_tenant_words: tuple[str, ...] = ()) -> dict[str, int]:
    """How often each sign occurs. A sign is its sort and its words: "column clinic", "within team org"."""
    spellings = _MENTIONS | {word: (word, *_MENTIONS.get(word, ())) for word in own_tenant_words}
    signs = Counter(f"mention {word}" for word, known in spellings.items() if any(s in text for s in known))
    for sign, patterns in _PATTERNS.items():
        for found in (found for pattern in patterns for found in pattern.findall(text)):
            names = map(_subject, _FIELD.findall(found)) if sign == "key" else [found]
            signs.update(f"{sign} {_word(name)}" for name in names)
    if "def authenticate(" in text:
        signs.update(
            [sign.replace("bound", "authenticated", 1) for sign in signs if sign.startswith("bound ")]
        )
    if _REFERENCE.search(text):
        signs.update(_tables(text))
    return dict(signs)


def _tables(text: str) -> Iterator[str]:
    _, *classes = _CLASS.split("\n" + text)
    for table, body in zip(classes[::2], classes[1::2], strict=True):
        columns = {_word(name): made for name, made in _COLUMN.findall(body) if _REFERENCE.search(made)}
        if columns:
            yield "table"
        for column, made in columns.items():
            yield f"column {column}"
            yield f"{'extends' if 'OneToOne' in made else 'within'} {_word(table)} {column}"


def _subject(path: str) -> str:
    """`space` for `request.space.pk`. Only a thing that is referred to by an id or the like has one."""
    *holders, last = path.split(".")
    if words.stem(last) != words.words(last):
        return last
    return holders[-1] if holders and (words.is_identifier(last) or last == "slug") else ""


@functools.lru_cache(maxsize=5000)
def _word(name: str) -> str:
    parts = [part for part in words.words(name) if part not in ("current", "var")]
    return words.axis_of("_".join(parts))
