"""The report as SARIF 2.1.0."""

import json
from urllib.parse import quote, urlsplit

import sarif_om as sarif

from cachelint.probe.catalog import RULES, Rule
from cachelint.probe.result import Check, Result
from cachelint.probe.routes import ROUTES
from cachelint.report.sarif_json import SCHEMA, to_json

_LEVELS = {"leak": "error", "warning": "warning", "inconclusive": "note"}


def render(result: Result) -> str:
    driver = sarif.ToolComponent(
        name="cachelint probe",
        version=result.cachelint_version,
        rules=[_rule(id, rule) for id, rule in RULES.items()],
    )
    invocation = sarif.Invocation(
        # An undecided run must not close the alerts of an earlier one.
        execution_successful=not result.errors and result.verdict != "inconclusive",
        tool_execution_notifications=[
            sarif.Notification(level="error", message=_message(error)) for error in result.errors
        ],
    )
    run = sarif.Run(
        tool=sarif.Tool(driver=driver),
        invocations=[invocation],
        column_kind="unicodeCodePoints",
        results=[_result(result, check) for check in result.checks if check.status in _LEVELS],
        properties={"verdict": result.verdict, "url": result.url, "notes": result.notes},
    )
    return (
        json.dumps(to_json(sarif.SarifLog(schema_uri=SCHEMA, version="2.1.0", runs=[run])), indent=2) + "\n"
    )


def _message(text: str) -> sarif.Message:
    """Brackets would make a link of a server's words, and braces a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return sarif.Message(text=text.translate(str.maketrans(escapes)))


def _rule(id: str, rule: Rule) -> sarif.ReportingDescriptor:
    return sarif.ReportingDescriptor(
        id=f"probe/{id}",
        short_description=sarif.MultiformatMessageString(text=f"Failed: {rule.title}"),
        full_description=sarif.MultiformatMessageString(text=f"{rule.title}, as measured on a live server."),
        help=sarif.MultiformatMessageString(text=rule.remedy),
        default_configuration=sarif.ReportingConfiguration(level="error" if rule.decisive else "warning"),
        properties={
            "tags": ["security", "external/cwe/cwe-524"],
            "security-severity": "7.5" if rule.decisive else "3.7",
        },
    )


def _result(result: Result, check: Check) -> sarif.Result:
    address = result.url
    if result.template:
        address += result.template.partition(" ")[2]
    elif check.route:
        address += ROUTES[check.route].path
    parts = urlsplit(address)
    # Code scanning wants a relative path and a region, though a live server has neither.
    location = sarif.Location(
        physical_location=sarif.PhysicalLocation(
            artifact_location=sarif.ArtifactLocation(uri=quote(parts.netloc + parts.path)),
            region=sarif.Region(start_line=1, start_column=1, end_line=1, end_column=1),
        ),
        logical_locations=[sarif.LogicalLocation(fully_qualified_name=address, kind="resource")],
    )
    return sarif.Result(
        rule_id=f"probe/{check.id}",
        level=_LEVELS[check.status],
        message=_message(f"{check.summary} {check.remedy}"),
        locations=[location],
        partial_fingerprints={"cachelintProbe/v1": f"{check.id} {address}"},
        properties={"status": check.status, "evidence": check.evidence},
    )
