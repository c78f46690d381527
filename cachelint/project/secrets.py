"""Finding the hard-coded secrets in a stretch of source, so that no report repeats one.

Masking too much costs a reader little and masking too little publishes a secret, so this errs widely.
"""

import re
from collections.abc import Iterator

Stretch = tuple[int, int]

_WORD = (
    r"(?:secret|passw(?:or)?d|passphrase|authorization|salt|pepper|credential"
    # Most `..._tokens` in this field are a model's.
    r"|token(?!s)|(?:(?<![\w-])|(?:api|access|auth|bearer|tenant|user|valid)[_-])tokens"
    r"|(?<![a-z])(?:(?<!proxy_)(?<!grpc_)(?<!gi_)pass|pwd|auth)"
    r"|(?:api|access|private|signing|hmac|master|encryption|scope|license|auth)[_-]?key)"
    r"s?(?:[_-]?(?:key|bytes|hex|b64|value|str|v?\d{1,3}))?"
)
_STEMS = ("secret", "pass", "pwd", "auth", "salt", "pepper", "credential", "token", "key", "hmac", "fernet")
"""Whatever `_WORD` or `_ASSIGNMENT` matches holds one of these."""
_ASSIGNMENT = (
    rf"""{_WORD}["']?\]?(?:[ \t]*:[ \t]*[\w\[\]|. ]{{1,60}}?=(?!=)|[ \t]*(?:[=!]=|[:=]))"""
    rf"""|(?:env|environ|config|settings|get|setdefault)\w{{0,9}}\(\s*["'][\w.-]{{0,60}}{_WORD}["']\s*,"""
    r"|\b(?:hmac(?:\.new|\.digest)?|fernet|secretstr)\(|blake2[bs]\([^\n]{0,200}?\bkey="
)
_LITERAL = (
    r"""(?P<prefix>(?<!\w)[rRbBfFtTuU]{1,2})?(?P<quote>'''|\"\"\"|'|")"""
    r"""(?P<body>(?:\\.|(?!(?P=quote)).)*+)(?:(?P=quote)|\\?$)"""
)
_VALUE_TOKEN = re.compile(rf"{_LITERAL}|#[^\n]*|[()\[\]{{}},\n]", re.DOTALL)
_LITERAL_ON_A_LINE = re.compile(_LITERAL, re.MULTILINE)
# A literal that names something, such as a variable, a field or an encoding, is no value.
_NAMING_CONTEXT = re.compile(r"(?:[\w\])]\[|\b(?:get|pop|getenv|env|config|encode|decode|ContextVar)\(\s*)\Z")
_NAMING_BODY = re.compile(r"utf-?8|ascii|sha\d+|cache_salt|(?:bearer|basic|token) |\W{0,2}", re.IGNORECASE)
_OUTSIDE_FIELDS = re.compile(r"\{[^{}]*\}|([^{}]+)")

_BARE = r"""(?![$<{]|["'][${])(?:"[^"\n]+"|'[^'\n]+'|[^\s"',;\]\\]+)"""
_ANYWHERE = (
    r"""://[^\s:/@"']{0,200}:(?![${])(?P<secret>[^\s"'/]{1,200})@""",
    r"\b(?:Bearer|Basic|Token) +(?P<secret>(?=[\w.~+/-]*[\d_A-Z-])[\w.~+/=-]{6,})",
    r"(?<![\w-])(?P<secret>(?:[sr]k|gsk|hf|gh[pousr]|github_pat|glpat|xox[a-z]|pcsk)[-_]"
    r"(?=[\w-]*[\dA-Z])[\w-]{8,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{20,}|eyJ[\w-]{8,}\.[\w.-]{8,})",
    r"""["'](?P<secret>(?=[A-Za-z+/_-]*\d)(?:[A-Za-z0-9+]{24,}|[A-Za-z0-9+/_-]{43}(?==))=*)["']""",
    rf"""(?i)[?&][\w-]{{0,30}}{_WORD}=(?![${{])(?P<secret>[^\s&"']+)""",
    rf"""(?i)\b(?:requirepass|masterauth|redis-cli\b[^\n]{{0,200}}? -a)["']?,?[ \t]+"""
    rf"(?P<secret>{_BARE})",
)
_FLAG = rf"""(?<![\w-])--[\w-]{{0,40}}?{_WORD}(?![\w-])["']?"""
_FLAG_VALUE = re.compile(
    r"""(?:=|,?[ \t]*\\\n[ \t]*|,\s*|[ \t]*\n[ \t]*- +|[ \t]+)"""
    r"""(?!["']?-|[&|>#])(?P<secret>"[^"\n]+"|'[^'\n]+'|[^\s"',;\]\\]+)"""
)
_ACL_RULE = re.compile(r"(?:^|\W)(?:user|setuser)\b(?:[^\n]|(?<=[\\,])\n)*", re.IGNORECASE | re.MULTILINE)
_ACL_PASSWORD = re.compile(r"""(?<=[\s"'\\])(?:>|[#!](?=[0-9a-f]{64}))(?![${=])(?P<secret>[^\s"']+)""")
_SETTINGS = (
    rf"""{_WORD}["']?=(?P<secret>{_BARE})""",
    rf"""{_WORD}(?:[=: "']{{1,4}}\$\{{\w+)?:[-=](?P<secret>[^\s$}}][^\n}}]*)\}}""",
    rf"""{_WORD}["']?:[ \t]+(?![${{|>\s]|["'][${{])(?P<secret>[^\n]+)""",
    rf"""{_WORD}["']?[ \t]+(?![-=#])(?P<secret>{_BARE})[ \t]*;?$""",
    rf"""name:[ \t]*["']?\w{{0,60}}{_WORD}["']?,?\s+value:[ \t]*(?P<secret>{_BARE})""",
)


def find_secrets(text: str, *, is_python: bool) -> Iterator[Stretch]:
    # The patterns that hold `_WORD` are slow to compile and to run, and most text has no such word.
    lowered = text.lower()
    has_word = any(stem in lowered for stem in _STEMS)
    for pattern in _ANYWHERE:
        for match in re.finditer(pattern, text) if has_word or _WORD not in pattern else ():
            yield _without_quotes(match)
    for pattern in _SETTINGS if has_word and not is_python else ():
        for match in re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE):
            yield _without_quotes(match)
    for match in re.finditer(_FLAG, text, re.IGNORECASE) if has_word and "--" in text else ():
        position = match.end()
        while value := _FLAG_VALUE.match(text, position):
            position = value.end()
            if not value["secret"].lstrip("\"'").startswith(("$", "{")):
                yield _without_quotes(value)
    for match in _ACL_RULE.finditer(text):
        for password in _ACL_PASSWORD.finditer(text, match.start(), match.end()):
            yield password.span("secret")
    if is_python and has_word:
        end, assignments = 0, re.compile(_ASSIGNMENT, re.IGNORECASE)
        while assignment := assignments.search(text, end):
            end = assignment.end()
            if not _is_inside_literal(text, assignment):
                stretches, end = _literals_of_value(text, end)
                yield from stretches


def find_literals(line: str) -> Iterator[Stretch]:
    """Every literal that holds a value: for lines that a finding says hold a secret."""
    for literal in _LITERAL_ON_A_LINE.finditer(line):
        before = line[max(literal.start() - 20, 0) : literal.start()].rstrip()[-1:]
        is_field_name = before in ("", "{", ",") and line.startswith(":", literal.end())
        if not is_field_name:
            yield from _value_text(line, literal)


def _without_quotes(match: re.Match[str]) -> Stretch:
    start, end = match.span("secret")
    quoted = match["secret"][0] in "\"'" and match["secret"][0] == match["secret"][-1]
    return (start + 1, end - 1) if quoted else (start, end)


def _is_inside_literal(text: str, assignment: re.Match[str]) -> bool:
    """Tells `f"token:{id}"`, which is a cache key, from `"token": value`."""
    line_start = max(text.rfind("\n", 0, assignment.end()) + 1, assignment.end() - 500)
    before = text[line_start : assignment.end()]
    return any(each.end("body") == len(before) for each in _LITERAL_ON_A_LINE.finditer(before))


def _literals_of_value(text: str, position: int) -> tuple[list[Stretch], int]:
    """The literals in the expression that starts at `position`, and where it ends."""
    stretches: list[Stretch] = []
    depth = 0
    for token in _VALUE_TOKEN.finditer(text, position):
        if token["quote"]:
            stretches += _value_text(text, token)
        elif token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            depth -= 1
        if depth < 0 or (depth == 0 and token[0] in ",\n" and text[token.start() - 1] != "\\"):
            return stretches, token.start()
    return stretches, len(text)


def _value_text(text: str, literal: re.Match[str]) -> Iterator[Stretch]:
    if _NAMING_CONTEXT.search(text[max(literal.start() - 20, 0) : literal.start()]):
        return
    parts = [literal.span("body")]
    if set((literal["prefix"] or "").lower()) & {"f", "t"}:
        parts = [part.span(1) for part in _OUTSIDE_FIELDS.finditer(text, *parts[0]) if part[1]]
    yield from (part for part in parts if not _NAMING_BODY.fullmatch(text, *part))
