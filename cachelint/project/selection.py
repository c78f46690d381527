"""Which rules run."""

from collections.abc import Collection, Sequence

from cachelint import catalog
from cachelint.findings import Finding
from cachelint.project.config import Config
from cachelint.project.errors import ProjectError, suggestion
from cachelint.project.patterns import Patterns


def matching_codes(selector: str) -> list[str]:
    """The codes that a code, a prefix of one, a rule's name or `ALL` stands for."""
    prefix = _prefix(selector)
    codes = [code for code in catalog.codes() if code.startswith(prefix)]
    if not codes or not selector:
        hint = suggestion(selector, [rule.name for rule in catalog.rules()])
        raise ProjectError(f"unknown rule {selector!r}{hint}; `cachelint explain` lists the rules")
    return codes


def enabled_codes(
    config: Config,
    select: Sequence[str] | None = None,
    extend_select: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> frozenset[str]:
    """The configuration's choice, amended by the command line's."""
    enabled = {rule.code for rule in catalog.rules() if config.strict or not rule.opt_in}
    enabled = _amend(enabled, config.select, config.extend_select, config.ignore)
    return frozenset(_amend(enabled, select, extend_select, ignore))


def ignored_per_file(config: Config, findings: Collection[Finding]) -> set[Finding]:
    """A pattern that starts with `!` stands for all the files that the rest of it does not name."""
    ignored: set[Finding] = set()
    for pattern, selectors in config.per_file_ignores.items():
        codes = {code for selector in selectors for code in matching_codes(selector)}
        files, is_negated = Patterns.configured([pattern.removeprefix("!")]), pattern.startswith("!")
        ignored.update(f for f in findings if f.code in codes and files.covers(f.span.path) != is_negated)
    return ignored


def _amend(
    enabled: set[str], select: Sequence[str] | None, extend_select: Sequence[str], ignore: Sequence[str]
) -> set[str]:
    result = set(enabled) if select is None else set()
    steps = [(selector, False) for selector in (*(select or ()), *extend_select)]
    steps += [(selector, True) for selector in ignore]
    # The more specific selector wins; between equals, ignoring does.
    for selector, ignored in sorted(steps, key=lambda step: (len(_prefix(step[0])), step[1])):
        if ignored:
            result.difference_update(matching_codes(selector))
        else:
            result.update(matching_codes(selector))
    return result


def _prefix(selector: str) -> str:
    if selector.upper() == "ALL":
        return ""
    rule = catalog.find(selector)
    return rule.code if rule else selector.upper()
