import gatekeeper


def report_key(name):
    return f"report:{name}"


def sealed(name):
    return f"{gatekeeper.seal()}:{name}"


def scoped_key(*parts):
    return gatekeeper.sign(parts)
