"""The rules for deployment files."""

from collections.abc import Sequence

from cachelint.checks.deployment import engine_config, nginx_cache, nginx_status_header, redis_acl
from cachelint.families.deployment.facts import DeploymentFacts, Route
from cachelint.findings import Finding

__all__ = ["check"]


def check(facts: DeploymentFacts, *, strict: bool, routes: Sequence[Route] = ()) -> list[Finding]:
    """Without `routes`, an nginx location that shows no sign of authentication is judged by its path."""
    findings = [
        *nginx_cache.check(facts.locations, routes, strict=strict),
        *nginx_status_header.check(facts.status_headers),
        *engine_config.check(facts.launches, strict=strict),
        *redis_acl.check(facts.redis_users, strict=strict),
    ]
    # Includes, anchors and shared scripts lead to one line many times.
    unique = {(finding.span, finding.code): finding for finding in reversed(findings)}
    return [unique[key] for key in sorted(unique)]
