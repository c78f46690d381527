import pytest
from lsprotocol import types

from ..lock import projects

pytestmark = pytest.mark.asyncio

READER = "app/reader.py"


def places(diagnostics):
    return [(each.code, each.range.start.line + 1) for each in diagnostics]


async def test_an_unsaved_buffer_has_the_findings_of_a_whole_run(service, start):
    editor = await start()
    (found,) = await editor.open(READER)
    assert service.found() == ["app/reader.py:10 CL101"]
    assert (places([found]), found.severity) == ([("CL101", 10)], types.DiagnosticSeverity.Error)
    flow = {
        each.message: editor.text_at(each.location.uri, each.location.range)
        for each in found.related_information
    }
    assert flow["the key is built here"] == 'f"summary:{name}"'
    assert flow["the entry is deleted here"] == "cache.delete(summary_key(name))"

    (echo,) = await editor.open("app/keys.py")
    assert (places([echo]), echo.severity) == ([("CL101", 2)], types.DiagnosticSeverity.Information)
    assert echo.message.startswith("In app/reader.py, line 10: ")

    assert (
        await editor.change(READER, service.reader.replace("summary_key(name)", 'f"s:{tenant_id}:{name}"'))
        == []
    )
    assert places(await editor.open("app/never saved #1.py", service.reader)) == [("CL101", 10)]
    editor.close("app/never saved #1.py")
    await editor.comes_to_show("app/never saved #1.py", [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_positions_are_right_after_any_text(service, start, encoding):
    editor = await start(encoding=encoding)
    service.write({"app/keys.py": service.keys.replace("return", "_ = '\U0001f600\u00e9'; return")})
    wide = service.reader.replace("    key =", "    _ = '\u00e9\U0001f600\u2028\x0c'; key =")
    latin = "# coding: latin-1\n" + service.reader.replace("    key =", "    _ = '\u00e9\u00e9'; key =")
    await editor.open(READER)
    for text in (wide, wide.replace("\n", "\r\n"), wide.replace("\n", "\r"), f"\ufeff{wide}", latin):
        (found,) = await editor.change(READER, text)
        assert editor.text_at(editor.uri(READER), found.range) == "summary_key(name)"
        assert 'f"summary:{name}"' in [
            editor.text_at(each.location.uri, each.location.range) for each in found.related_information
        ]


async def test_an_edit_to_a_helper_refreshes_its_callers(service, start):
    editor = await start()
    service.write({READER: service.reader.replace("key(name)", "key(tenant_id, name)")})
    service.write({"app/keys.py": service.keys.replace("(name)", "(tenant_id, name)"), "app/deleter.py": ""})
    assert places(await editor.open(READER)) == [("CL101", 10)]
    await editor.open(
        "app/keys.py", "def summary_key(tenant_id, name):\n    return f's:{tenant_id}:{name}'\n"
    )
    await editor.comes_to_show(READER, [])
    editor.close("app/keys.py")
    await editor.comes_to_show(READER, ["CL101"])


async def test_a_half_typed_file_keeps_its_findings_and_says_so_once(service, start):
    editor = await start()
    await editor.open(READER)
    before = await editor.open("app/keys.py")
    for typed in ("def f(", "x = '''", "if", "  (((", "\0", "x = f'{"):
        finding, notice = await editor.change(READER, f"{typed}\n\n{service.reader}")
        assert places([finding]) == [("CL101", 12)]
        assert notice.message.startswith("Not checked: ")
        assert notice.severity == types.DiagnosticSeverity.Information
        assert places(await editor.diagnostics("app/keys.py")) == places(before)
        assert await editor.actions(READER, 12) == []
    (notice,) = await editor.change(READER, service.reader.replace("summary_key(name)", "summary_key(name,,"))
    assert notice.range.start.line == 9
    assert places(await editor.change(READER, service.reader)) == [("CL101", 10)]
    (notice,) = await editor.open("app/new.py", "def")
    assert "syntax error" in notice.message


async def test_a_burst_of_edits_ends_with_the_last_one(service, start):
    editor = await start()
    await editor.open(READER)
    for blank_lines in range(100):
        editor.type(READER, "\n" * blank_lines + service.reader)
    assert places(await editor.diagnostics(READER)) == [("CL101", 109)]


async def test_settings_are_read_again_without_being_told(service, start):
    editor = await start("neovim")
    await editor.open(READER)
    service.write({"cachelint.toml": 'ignore = ["CL101"]'})
    await editor.comes_to_show(READER, [])
    service.write({"cachelint.toml": "stricct = true"})
    await editor.comes_to_show(READER, [None])
    assert "stricct" in (await editor.diagnostics(READER))[0].message
    await editor.change(READER, f"{service.reader}\n")
    assert len(editor.client.messages) == 1
    (service.root / "cachelint.toml").unlink()
    await editor.comes_to_show(READER, ["CL101"])


async def test_a_change_on_disk_is_seen(service, start):
    editor = await start()
    await editor.open(READER)
    assert [each.method for each in editor.registered] == [types.WORKSPACE_DID_CHANGE_WATCHED_FILES]
    service.write({"app/keys.py": "def summary_key(name):\n    return f'{current_tenant.get()}:{name}'\n"})
    change = types.FileEvent(editor.uri("app/keys.py"), types.FileChangeType.Changed)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([change]))
    await editor.comes_to_show(READER, [])


async def test_what_a_run_leaves_out_is_left_out(service, start):
    editor = await start()
    item = types.TextDocumentItem("untitled:1", "python", 1, service.reader)
    editor.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    assert await editor.open("tests/test_it.py", service.reader) == []
    assert await editor.open("tests/test_half.py", "def") == []
    assert await editor.open("notes.txt", service.reader) == []
    assert "untitled:1" not in editor.published
    (notice,) = await editor.open("app/huge.py", "#" * 2_000_001)
    assert "2 MB" in notice.message


async def test_the_editors_folder_is_the_root_where_nothing_marks_one(service, start):
    (service.root / ".git").rmdir()
    service.write({"jobs/nightly.py": service.deleter})
    editor = await start()
    assert places(await editor.open("jobs/nightly.py")) == [("CL101", 6)]


async def test_deployment_files_are_checked_and_secrets_masked(service, start):
    editor = await start()
    assert places(await editor.open("users.acl", "user tenant-a on >hunter2 ~* +@all\n")) == [("CL501", 1)]
    assert "hunter2" not in str(editor.published)


async def test_hover_explains_the_rule(start):
    editor = await start()
    (found,) = await editor.open(READER)
    document = types.TextDocumentIdentifier(editor.uri(READER))
    shown = await editor.client.text_document_hover_async(types.HoverParams(document, found.range.start))
    assert shown.contents.value.startswith("**CL101 key-missing-tenant**")
    assert "How to fix it" in shown.contents.value
    assert (
        await editor.client.text_document_hover_async(types.HoverParams(document, types.Position(0, 0)))
        is None
    )


async def test_a_lost_input_shows_as_it_is_typed_and_goes_when_it_is_accepted(workspace, start):
    async def lock_codes(text):
        return [
            each.code for each in await editor.change("app/prices.py", text) if each.code.startswith("CL6")
        ]

    projects.lock(workspace, {"app/prices.py": projects.module()})
    editor = await start()
    await editor.open("app/prices.py")
    dropped = projects.module('f"price:{item}"')
    assert await lock_codes(dropped) == ["CL601"]
    workspace.write({"app/prices.py": dropped})
    projects.accept_reported(workspace)
    assert await lock_codes(dropped + "\n") == []
