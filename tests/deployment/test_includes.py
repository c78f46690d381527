import pytest

from cachelint import engine

SITE = "server { location /api/ { proxy_pass http://app; auth_basic staff; include %s; } }"
CACHE = "proxy_cache pages;\nproxy_cache_valid 5m;\n"


def checked(root, files, **options):
    for path, text in {"cachelint.toml": "", **files}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (part,) = engine.check([root], engine.Options(jobs=1, **options)).projects
    assert part.errors == ()
    return [(finding.span.path, finding.code) for finding in part.findings]


@pytest.mark.parametrize(
    ("written", "path"),
    [
        ("cache_params", "nginx/cache_params"),
        ('"/etc/nginx/snippets/cache.rules"', "nginx/snippets/cache.rules"),
        ("/etc/nginx/extra.d/*", "nginx/extra.d/10-cache"),
        ("/etc/nginx/cache.txt", "deploy/files/cache.txt"),
    ],
)
def test_included_file_is_read_whatever_its_name(written, path, tmp_path):
    files = {
        "nginx/site.conf": SITE % written,
        path: CACHE,
        "notes.txt": "add_header X $upstream_cache_status;",
    }
    assert checked(tmp_path, files, use_cache=False) == [(path, "CL108")]


def test_edit_to_a_file_included_in_turn_is_seen(tmp_path):
    files = {"site.conf": SITE % "outer", "outer": CACHE + "include inner;", "inner": "gzip on;"}
    assert checked(tmp_path, files) == [("outer", "CL108")]
    assert checked(tmp_path, {"inner": "proxy_cache_key $remote_user$uri; include outer;"}) == []


def test_excluded_file_stays_unread(tmp_path):
    files = {"site.conf": SITE % "cache_params", "cache_params": CACHE}
    assert checked(tmp_path, {**files, "cachelint.toml": 'exclude = ["cache_params"]'}, use_cache=False) == []


def test_config_map_keys_include_each_other(reported):
    text = (
        "apiVersion: v1\nkind: ConfigMap\ndata:\n"
        f"  site.conf: |\n    {SITE % '/etc/nginx/cache_params'}\n"
        "  cache_params: |\n    proxy_cache pages;\n    proxy_cache_valid 5m;\n"
    )
    assert reported({"nginx.yaml": text}) == [("CL108", "proxy_cache pages")]
