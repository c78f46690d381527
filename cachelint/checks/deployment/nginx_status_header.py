"""CL301 in nginx: a response header that carries the cache status."""

from collections.abc import Iterator, Sequence

from cachelint.families.deployment.facts import Setting
from cachelint.findings import Finding


def check(headers: Sequence[Setting]) -> Iterator[Finding]:
    for name, span in headers:
        yield Finding(
            code="CL301",
            message=f"nginx tells every caller in `{name}` whether the response came from its cache",
            span=span,
            advice="Remove the header, and put `$upstream_cache_status` in a `log_format` instead.",
            symbol=name,
        )
