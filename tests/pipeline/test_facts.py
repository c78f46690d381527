import msgspec

from cachelint.families import facts, registry  # noqa: F401
from cachelint.families.deployment.facts import DeploymentFacts
from cachelint.findings import Span


def test_every_kind_of_fact_has_annotations_that_can_be_read_back():
    kinds = [*facts._KINDS.values(), DeploymentFacts]
    assert all(msgspec.json.Decoder(kind).type is kind for kind in kinds)


def test_a_file_name_that_is_not_unicode_survives():
    chain = facts.CallChain(Span("caf\udce9.py", 1, 2, 3, 4), "a.py:f", ("b.py:g",), provisional=False)
    assert facts.from_text(facts.to_text(chain)) == chain
