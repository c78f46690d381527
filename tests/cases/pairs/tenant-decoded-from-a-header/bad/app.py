import base64
import json

from cachetools import TTLCache

customers = TTLCache(100, 60)


def customer_of(request):
    claims = json.loads(base64.b64decode(request.META["HTTP_X_GATEWAY_DATA"]))
    org_id = claims.get("identity", {}).get("org_id")
    if "customer" not in customers:
        customers["customer"] = Customer.objects.get(org_id=org_id)
    return customers["customer"]
