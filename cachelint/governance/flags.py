"""Raise each tenant's suspicion by the requests that the gateway's throttle flagged."""

import json
import math
from collections.abc import Callable, Mapping

from cachelint.governance.tenants import TableError

_LARGEST_COUNT = 2**63  # Redis's.


def weigh_by_flags(
    at_risk: Mapping[str, float], data: bytes, warn: Callable[[str], None]
) -> dict[str, float]:
    """Multiply each value by 1 plus the tenant's count. `data` is `Throttle.flags()` as JSON."""
    try:
        counts = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise TableError(f"not valid JSON: {error}") from None
    if not isinstance(counts, dict):
        raise TableError('expected counts by tenant, such as {"acme": 3}')
    for tenant, count in counts.items():
        if type(count) is not int or not 0 <= count < _LARGEST_COUNT:
            raise TableError(
                f"the count of {tenant!r}, {json.dumps(count)}, is not a whole number of requests"
            )
        if tenant not in at_risk:
            warn(f"{tenant!r} was flagged but is not in the table, so is never audited")
        elif math.isinf(at_risk[tenant] * (1 + count)):
            raise TableError(f"the value of {tenant!r} times its count is too large")
    return {tenant: value * (1 + counts.get(tenant, 0)) for tenant, value in at_risk.items()}
