"""SARIF 2.1.0, as GitHub code scanning and GitLab read it."""

import json
import os
import re
from typing import Any
from urllib.parse import quote

import sarif_om as om

from cachelint import __version__, catalog
from cachelint.findings import FileError, Related, Span
from cachelint.fixes import Edit, Fix
from cachelint.report.sarif_json import SCHEMA, to_json
from cachelint.report.terminal import escape
from cachelint.report.view import Item, Report

# GitLab drops a result whose message is longer than 2,048 characters.
_MAX_MESSAGE = 2000
_MAX_SENTENCE = 450


def render(report: Report) -> str:
    driver = om.ToolComponent(
        name="cachelint",
        version=__version__,
        semantic_version=__version__,
        rules=[_rule(rule) for rule in catalog.rules()],
    )
    invocation = om.Invocation(
        # Code scanning may drop every result of an unsuccessful run, so a failed file is only a notification.
        execution_successful=bool(report.files_checked or report.items or not report.errors),
        tool_execution_notifications=[_notification(error) for error in report.errors] or None,
    )
    run = om.Run(
        tool=om.Tool(driver=driver),
        invocations=[invocation],
        column_kind="unicodeCodePoints",
        results=[_result(item) for item in report.items],
    )
    return json.dumps(to_json(om.SarifLog(schema_uri=SCHEMA, version="2.1.0", runs=[run])), indent=2) + "\n"


def _rule(rule: catalog.Rule) -> Any:
    why, remedy = (" ".join(rule.section(heading).split()) for heading in ("Why it matters", "How to fix it"))
    properties: dict[str, object] = {"precision": rule.precision, "tags": ["maintainability"]}
    if rule.security_severity:
        # GitHub's form of the tag, then GitLab's.
        tags = [f"external/cwe/cwe-{number:03}" for number in rule.cwe] + [f"cwe-{rule.cwe[0]}"]
        properties |= {"security-severity": rule.security_severity, "tags": ["security", *tags]}
    return om.ReportingDescriptor(
        id=rule.code,
        name=rule.name.title().replace("-", ""),
        short_description=om.MultiformatMessageString(text=_braces(rule.summary)),
        full_description=om.MultiformatMessageString(text=_braces(why)),
        help=om.MultiformatMessageString(text=_braces(f"{why}\n\n{remedy}"), markdown=rule.page),
        default_configuration=om.ReportingConfiguration(
            enabled=not rule.opt_in, level="error" if rule.default == "error" else "warning"
        ),
        properties=properties,
    )


def _result(item: Item) -> Any:
    finding = item.finding
    text = " ".join(_sentence(each) for each in (finding.message, finding.advice) if each)
    for number, (_, label) in enumerate(finding.related, 1):
        # GitHub shows a related location only if the message links to it.
        link = f"\n[{_plain(label)}]({number})"
        if len(text) + len(link) <= _MAX_MESSAGE:
            text += link
    return om.Result(
        rule_id=finding.code,
        rule_index=catalog.codes().index(finding.code),
        level=finding.severity,
        message=om.Message(text=text),
        locations=[om.Location(physical_location=_physical(finding.span))],
        related_locations=[_labelled(each, id=number) for number, each in enumerate(finding.related, 1)]
        or None,
        code_flows=[_flow(item)] if finding.related else None,
        fixes=[_fix(item.fix)] if item.fix else None,
        partial_fingerprints={"cachelint/v1": item.fingerprint},
        properties={"confidence": finding.confidence},
    )


def _fix(fix: Fix) -> Any:
    # SARIF cannot say that a file is new, so its text is an insertion into an empty one.
    edits = [*fix.edits, *(Edit(Span(path, 1, 1, 1, 1), text) for path, text in fix.created)]
    replacements: dict[str, list[Any]] = {}
    for span, text in edits:
        replacement = om.Replacement(
            deleted_region=_region(span), inserted_content=om.ArtifactContent(text=text)
        )
        replacements.setdefault(span.path, []).append(replacement)
    sentences = (fix.title, fix.unsafe, *(f"Creates {path}" for path, _ in fix.created), *fix.notes)
    return om.Fix(
        description=om.Message(text=" ".join(_sentence(each) for each in sentences if each)),
        artifact_changes=[
            om.ArtifactChange(artifact_location=_artifact(path), replacements=found)
            for path, found in replacements.items()
        ],
    )


def _flow(item: Item) -> Any:
    finding = item.finding
    steps = list(finding.related)
    if all(step.span != finding.span for step in steps):
        steps.append(Related(finding.span, finding.message))
    locations = [om.ThreadFlowLocation(location=_labelled(step)) for step in steps]
    return om.CodeFlow(thread_flows=[om.ThreadFlow(locations=locations)])


def _notification(error: FileError) -> Any:
    location = om.Location(physical_location=om.PhysicalLocation(artifact_location=_artifact(error.path)))
    return om.Notification(
        level="error",
        message=om.Message(text=_sentence(f"Could not analyse {error.path}: {error.message}")),
        locations=[location] if error.path and not os.path.isabs(error.path) else None,
    )


def _labelled(related: Related, **more: int) -> Any:
    message = om.Message(text=_plain(related.label))
    return om.Location(physical_location=_physical(related.span), message=message, **more)


def _physical(span: Span) -> Any:
    return om.PhysicalLocation(artifact_location=_artifact(span.path), region=_region(span))


def _region(span: Span) -> Any:
    return om.Region(
        start_line=span.line, start_column=span.column, end_line=span.end_line, end_column=span.end_column
    )


def _artifact(path: str) -> Any:
    return om.ArtifactLocation(uri=quote(os.fsencode(path)), uri_base_id="%SRCROOT%")


def _sentence(text: str) -> str:
    text = _plain(text[:1].upper() + text[1:] if re.match(r"[a-z]+ ", text) else text)
    return text if text.endswith(".") else f"{text}."


def _plain(text: str) -> str:
    """In a SARIF message brackets make links and braces make placeholders, so quoted source escapes both."""
    text = escape(text)
    if len(text) > _MAX_SENTENCE:
        text = f"{text[:_MAX_SENTENCE]}..."
    return _braces(re.sub(r"[\\\[\]]", r"\\\g<0>", text))


def _braces(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
