import pytest

from cachelint.checks.deployment import check
from cachelint.families.deployment.collect import collect


@pytest.fixture
def facts_of():
    def facts_of(files):
        data = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
        return collect(list(data), data.__getitem__)

    return facts_of


@pytest.fixture
def reported(facts_of):
    """Each finding's code, with the text that its span covers."""

    def reported(files, strict=False, **options):
        facts = facts_of(files)
        assert facts.errors == ()
        found = []
        for finding in check(facts, strict=strict, **options):
            path, line, column, end_line, end_column = finding.span
            lines = files[path].split("\n")[line - 1 : end_line]
            lines[-1] = lines[-1][: end_column - 1]
            found.append((finding.code, "\n".join(lines)[column - 1 :]))
        return found

    return reported
