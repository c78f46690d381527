"""Whether a project has tenants or users at all, and what it calls them."""

from collections.abc import Sequence

_SIGNS = {
    "tenant": ("tenant",),
    "organization": ("organization_id", "organisation_id", "org_id", ".organization", "current_org"),
    "workspace": ("workspace_id", "current_workspace"),
    "team": ("team_id", "current_team"),
    "account": ("account_id", "current_account"),
    "realm": ("realm_id", ".realm"),
    "user": ("user_id", "current_user", "request.user", "g.user", "user.id"),
}


def identity_words(text: str, own_tenant_words: Sequence[str]) -> list[str]:
    signs = _SIGNS | {word: (word, *_SIGNS.get(word, ())) for word in own_tenant_words}
    return [word for word, spellings in signs.items() if any(spelling in text for spelling in spellings)]
