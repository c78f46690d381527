"""Stores with no partition for one call: each write stores the identity, and the search filters on it."""

import ast
from collections.abc import Iterator, Sequence

from cachelint.fixes.draft import Draft
from cachelint.fixes.identities import Identities, Identity
from cachelint.fixes.keys.wrapping import is_text
from cachelint.fixes.plan import ORIGINAL, SetMembers, Substitute, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import editable, module_of, place, source
from cachelint.fixes.source.paths import meaning_of
from cachelint.fixes.source.signatures import names_in, unused_name
from cachelint.fixes.source.syntax import function_of, imported_as, keyword, last_name, text_of
from cachelint.fixes.vectors.indexes import CHROMA, PINECONE, QDRANT, Library
from cachelint.flow.values import Call, Map, Op, Spread, Value
from cachelint.summaries import containers

LIBRARIES = (CHROMA, PINECONE, QDRANT)
REMAINS = "A filter holds only where a search remembers it, so CL201 remains."


class Filterer:
    def __init__(self, draft: Draft, identities: Identities, library: Library, wanted: Identity) -> None:
        self._draft = draft
        self._identities = identities
        self._library = library
        self._wanted = wanted
        self._as_text = True

    def scope(self, search: ast.Call, writes: Sequence[ast.Call]) -> None:
        meaning = self._wanted.meaning
        stored = {write: dict(self._stored(write)) for write in writes}
        known = (pair for fields in stored.values() for pair in fields.items() if "." not in pair[0])
        field, value = next(known, (f"{meaning.noun}_{meaning.form or 'id'}", None))
        self._match_form(value)
        for write in (each for each in writes if field not in stored[each]):
            self._store(write, field, self._value(write))
        self._filter(search, field)

    def apply_stored(self, search: ast.Call, writes: Sequence[ast.Call], shown: str) -> None:
        """Filters on the field that every write fills with it. `shown` serves where they cannot be read."""
        stored = [dict(self._stored(write)) for write in writes]
        fields = {field for each in stored for field in each}
        if len(fields) == 1 and all(stored):
            field = fields.pop()
            self._match_form(stored[0][field])
        elif shown and fields <= {shown} and self._value(search) == self._wanted.code:  # It is text.
            field = shown
        else:
            raise Unsure(f"not every write for the search at {place(search)} stores it in one field")
        if meaning_of([field]).form != self._wanted.meaning.form:
            raise Unsure(f"`{field}` may not hold `{self._wanted.code}`")
        self._filter(search, field)

    def _match_form(self, stored: Value | None) -> None:
        """The filter must hold the identity in the form in which it is stored."""
        origin = self._draft.trace.evaluator.origin(stored) if stored else "builtins.str"
        self._as_text = origin.startswith(("builtins.str", "uuid."))

    def _filter(self, search: ast.Call, field: str) -> None:
        self._draft.doubts.append(
            f"Entries with no `{field}` will not be found: add it to those that lack it."
        )
        if self._library is QDRANT:
            self._filter_qdrant(search, field, self._value(search))
        else:
            self._filter_by_dict(search, f'{{"{field}": {self._value(search)}}}')

    def _value(self, at: ast.AST) -> str:
        identity = self._identities.at(self._wanted, at)
        self._draft.use([identity])
        binding = next(iter(scopes.bindings(identity.code, at)), None)
        is_already_text = isinstance(binding, ast.arg) and is_text(self._draft.trace, binding)
        return f"str({identity.code})" if self._as_text and not is_already_text else identity.code

    def _records(self, write: ast.Call) -> list[Value]:
        """Qdrant's points, Pinecone's vectors, or Chroma's metadata."""
        given = keyword(write, {CHROMA: "metadatas", PINECONE: "vectors", QDRANT: "points"}[self._library])
        if self._library is not CHROMA:
            given = given or next(iter(write.args[self._library is QDRANT :]), None)
        evaluator = self._draft.trace.evaluator
        values = self._draft.trace.values(given) if given else []
        batches = (evaluator.reduce(each) for each in values)
        wholes = [e.operands[0] if isinstance(e, Op) and e.operator == "Slice" else e for e in batches]
        items = (item for value in wholes for item in containers.items(evaluator, value) or [value])
        bare = (item.value if isinstance(item, Spread) else item for item in items)
        return [made for item in bare for made in evaluator.options(item)]

    def _stored(self, write: ast.Call) -> Iterator[tuple[str, Value]]:
        """The fields in which it stores the identity already."""
        evaluator = self._draft.trace.evaluator
        owners = (self._wanted.meaning.noun,), self._wanted.meaning.owner
        for record in self._records(write):
            fields = evaluator.argument(record, "payload") if isinstance(record, Call) else record
            if self._library is PINECONE:
                fields = dict(self._entries(record)).get("metadata")
            for name, value in self._entries(fields):
                inner = self._entries(value) if self._library is QDRANT and name == "metadata" else ()
                for path, held in [(name, value), *((f"{name}.{key}", each) for key, each in inner)]:
                    if meaning_of(path.split(".")[-1:]).owner in owners:
                        yield path, held

    def _entries(self, fields: Value | None) -> Iterator[tuple[str, Value]]:
        evaluator = self._draft.trace.evaluator
        for key, value, _ in containers.entries(evaluator, fields) or () if fields else ():
            if isinstance(name := evaluator.constant(key), str):
                yield name, value

    def _store(self, write: ast.Call, field: str, value: str) -> None:
        if any(each.arg is None for each in write.keywords) or (self._library is CHROMA and write.args[1:]):
            raise Unsure(f"the arguments of the write at {place(write)} are not written out")
        entry, records = f'"{field}": {value}', self._records(write)
        nodes = [each.node for each in records if function_of(each.node) is function_of(write)]
        is_written_here = bool(records) and len(nodes) == len(records)
        if self._library is not CHROMA:
            if not is_written_here or not all(
                isinstance(n, ast.Call) and last_name(n) == "PointStruct" for n in nodes
            ):
                raise Unsure(f"the points that are written at {place(write)} are made elsewhere")
            for point in dict.fromkeys(each for each in nodes if isinstance(each, ast.Call)):
                self._add_entry(point, keyword(point, "payload"), field, self._value(point))
        elif is_written_here and all(
            isinstance(each, Map) and isinstance(each.node, ast.Dict) for each in records
        ):
            for metadata in dict.fromkeys(nodes):
                self._draft.changes.append(SetMembers(editable(metadata), ((field, self._value(metadata)),)))
        elif given := keyword(write, "metadatas"):
            name = unused_name("metadata", names_in(function_of(write) or write))
            self._draft.changes.append(
                Substitute(editable(given), f"[{{**{name}, {entry}}} for {name} in {ORIGINAL}]")
            )
        else:
            ids = keyword(write, "ids") or next(iter(write.args), None)
            if isinstance(ids, ast.List) and len(ids.elts) == 1 and not isinstance(ids.elts[0], ast.Starred):
                code = f"[{{{entry}}}]"
            elif isinstance(ids, (ast.Name, ast.Attribute, ast.List, ast.ListComp)) and not is_text(
                self._draft.trace, ids
            ):
                counted = keyword(write, "documents") or keyword(write, "embeddings")
                code = f"[{{{entry}}} for _ in {source(counted if isinstance(counted, ast.Name) else ids)}]"
            else:
                raise Unsure(f"the entries that are written at {place(write)} cannot be counted")
            self._draft.changes.append(SetMembers(editable(write), (("metadatas", code),)))

    def _add_entry(self, point: ast.Call, payload: ast.expr | None, field: str, value: str) -> None:
        if payload is None:
            self._draft.changes.append(SetMembers(editable(point), (("payload", f'{{"{field}": {value}}}'),)))
        elif isinstance(payload, ast.Dict):
            self._draft.changes.append(SetMembers(editable(payload), ((field, value),)))
        else:
            self._draft.changes.append(
                Substitute(editable(payload), f'{{**({ORIGINAL} or {{}}), "{field}": {value}}}')
            )

    def _filter_by_dict(self, search: ast.Call, condition: str) -> None:
        name, most_positional = ("where", 1) if self._library is CHROMA else ("filter", 0)
        if last_name(search) != "query":
            raise Unsure(f"the search at {place(search)} takes its filter in another way")
        old = self._old_filter(search, name, most_positional)
        if old is None:
            code = condition
        elif isinstance(old, ast.Dict) and old.keys and all(map(text_of, old.keys)):
            code = f'{{"$and": [{condition}, {source(old)}]}}'
        elif isinstance(old, (ast.Name, ast.Attribute)):
            code = f'{{"$and": [{condition}, {source(old)}]}} if {source(old)} else {condition}'
        else:
            raise Unsure(f"the filter at {place(old)} cannot be read twice to add to it")
        self._draft.changes.append(SetMembers(editable(search), ((name, code),)))

    def _filter_qdrant(self, search: ast.Call, field: str, value: str) -> None:
        if keyword(search, "prefetch"):
            raise Unsure(f"each prefetch of the search at {place(search)} needs a filter of its own")
        old = self._old_filter(search, "query_filter", 2)
        fields = (
            dict(zip(map(text_of, old.keys), old.values, strict=True)) if isinstance(old, ast.Dict) else {}
        )
        if isinstance(listed := fields.get("must"), ast.List):
            entry = f'{{"key": "{field}", "match": {{"value": {value}}}}}'
            self._draft.changes.append(SetMembers(editable(listed), (("", entry),)))
            return
        match = f"{self._model('MatchValue', search)}(value={value})"
        condition = f'{self._model("FieldCondition", search)}(key="{field}", match={match})'
        must = keyword(old, "must") if isinstance(old, ast.Call) and last_name(old) == "Filter" else None
        if isinstance(must, ast.List):
            self._draft.changes.append(SetMembers(editable(must), (("", condition),)))
        elif old is not None:
            code = f"{self._model('Filter', search)}(must=[{condition}, *filter(None, [{ORIGINAL}])])"
            if scopes.bindings("filter", search):
                code = code.replace(f"filter(None, [{ORIGINAL}])", f"(each for each in [{ORIGINAL}] if each)")
            self._draft.changes.append(Substitute(editable(old), code))
        else:
            code = f"{self._model('Filter', search)}(must=[{condition}])"
            self._draft.changes.append(SetMembers(editable(search), (("query_filter", code),)))

    def _old_filter(self, search: ast.Call, name: str, most_positional: int) -> ast.expr | None:
        if len(search.args) > most_positional or any(each.arg is None for each in search.keywords):
            raise Unsure(f"the arguments of the search at {place(search)} are not written out")
        old = keyword(search, name)
        return None if isinstance(old, ast.Constant) else old

    def _model(self, name: str, at: ast.AST) -> str:
        """One of Qdrant's classes, as the file reaches them already if it does."""
        module = module_of(at)
        for alias in (
            each for each in module.imports if scopes.bindings(each.asname or each.name, at) == [each]
        ):
            dotted, local = imported_as(alias), alias.asname or alias.name
            if dotted.startswith("qdrant_client.") and dotted.endswith((".models", f".{name}")):
                return local if dotted.endswith(name) else f"{local}.{name}"
        return f"{self._draft.imported(module, ['qdrant_client'], 'models')}.{name}"
