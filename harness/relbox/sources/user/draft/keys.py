"""A draft's primary and foreign keys: those that the database declares, or else those that names and values suggest."""

from collections.abc import Mapping, Sequence

from relbox.sources.user.draft.guess import Guess
from relbox.sources.user.draft.words import KEY_WORDS, noun, plural, stem, words
from relbox.sources.user.read.columns import TypedTable
from relbox.sources.user.read.declared import Declared, DeclaredLink
from relbox.sources.user.read.keys import key_match
from relbox.sources.user.spec.database import CompositeKey, TableSpec
from relbox.sources.user.spec.names import ANCHOR_TABLE, folded, unused_name
from relbox.sources.user.sql.engine import SqlEngine, is_number, name

_SUPERIORS = {"parent", "manager", "reportto", "supervisor", "boss"}
_ENTITIES = {
    *("customer", "client", "user", "account", "member", "buyer", "patient", "donor", "employee", "player"),
    *("product", "item", "article", "sku", "stock", "store", "shop", "supplier", "vendor", "seller"),
}
_SURE_SHARE = 0.8
_MOST_CATEGORIES = 50


class Keys:
    def __init__(self, engine: SqlEngine, guesses: dict[str, Guess], typed: Mapping[str, TypedTable]) -> None:
        """`typed` has the tables that could be read."""
        self._engine, self._guesses, self._typed = engine, guesses, typed
        self._unlinked: list[str] = []
        """The tables of databases that declare no link."""

    def add_keys(self, declared: Mapping[str, Declared], places: Mapping[str, object]) -> None:
        """`places` has the database that each table is in."""
        links = [(table, link) for table in self._typed if table in declared for link in declared[table].links]
        for table in self._typed:
            # A link may point to unique columns of a table that declares no primary key.
            keys = [declared.get(table, Declared()).pkey, *(k.parent_columns for _, k in links if k.parent == table)]
            unique = (key for key in (self._spelled(table, key) for key in keys) if key and self._is_unique(table, key))
            if key := next(unique, None):
                self._guesses[table].spec.pkey = key[0] if len(key) == 1 else key
            else:
                self._guess_key(table)
        for table, link in links:
            self._add_declared(table, link)
        linked = [places[table] for table, _ in links]
        self._unlinked = [table for table in self._typed if places[table] not in linked]
        for table in self._unlinked:
            for column in self._typed[table].types:
                self._guess_link(table, column)

    def add_distinct_tables(self, entity: tuple[str, str] | None) -> None:
        """A table for each kind of thing, such as customers, that a dated table names again and again.

        `entity` is the table and the column whose values a question is about.
        """
        wanted: dict[str, list[tuple[tuple[bool, bool], int, str, str]]] = {}
        for table, rows in self._typed.items():
            spec = self._guesses[table].spec
            for column, kind in rows.types.items() if spec.time_col else ():
                asked = entity is not None and [*map(folded, entity)] == [folded(table), folded(column)]
                thing = _thing(column) or asked and ("_".join(words(column)) or column)
                if not thing or not _can_be_key(kind) or column in (*spec.key_columns, spec.time_col):
                    continue
                values, filled = self._engine.row(
                    f"SELECT count(DISTINCT {name(column)}), count({name(column)}) FROM {rows.view}"
                )
                # A few values, such as those of type_id, serve methods better as categories.
                fewest = 2 if thing in _ENTITIES else _MOST_CATEGORIES
                is_new = table in self._unlinked and noun(thing) not in map(noun, self._guesses)
                if asked or (is_new and fewest <= values < filled):
                    is_id = not KEY_WORDS.isdisjoint(words(column))
                    wanted.setdefault(thing, []).append(((asked, is_id), values, table, column))
        for thing, columns in wanted.items():
            *_, origin, key = max(columns)
            drafted = unused_name(plural(thing), [ANCHOR_TABLE, *self._guesses])
            self._guesses[drafted] = guess = Guess(TableSpec(distinct=f"{origin}.{key}"))
            guess.reasons["distinct"] = f"its rows are the values of {origin}.{key}, each known from its first use"
            for *_, table, column in columns:
                if (table, column) == (origin, key):
                    self._guesses[table].spec.fkeys[column] = drafted
                elif table != origin and words(column) == words(key):
                    self._add_guessed(table, column, drafted, self._share(table, [column], origin, [key]))

    def _spelled(self, table: str, columns: Sequence[str]) -> list[str]:
        """The columns as the table spells them, or none if it lacks one."""
        spellings = {folded(column): column for column in self._typed[table].types}
        return [spellings[folded(c)] for c in columns] if all(folded(c) in spellings for c in columns) else []

    def _is_unique(self, table: str, key: Sequence[str]) -> bool:
        filled = " AND ".join(f"{name(column)} IS NOT NULL" for column in key)
        distinct = f"SELECT DISTINCT {', '.join(map(name, key))} FROM {self._typed[table].view} WHERE {filled}"
        return self._engine.value(f"SELECT count(*) FROM ({distinct})") == self._guesses[table].rows

    def _share(self, table: str, columns: Sequence[str], parent: str, key: Sequence[str]) -> float:
        """Of the rows with a value in `columns`, the share that has a parent. It is 1 if no row has a value."""
        child, target = self._typed[table], self._typed[parent]
        matches = " AND ".join(
            key_match(f"t.{name(column)}", child.types[column], f"p.{name(part)}", target.types[part])
            for column, part in zip(columns, key, strict=True)
        )
        filled = f"(FROM {child.view} WHERE {' AND '.join(f'{name(column)} IS NOT NULL' for column in columns)})"
        found, total = self._engine.row(
            f"SELECT count(*), (SELECT count(*) FROM {filled}) FROM {filled} t SEMI JOIN {target.view} p ON {matches}"
        )
        return found / total if total else 1

    def _add_declared(self, table: str, link: DeclaredLink) -> None:
        guess, columns = self._guesses[table], self._spelled(table, link.columns)
        if link.parent not in self._typed or not columns:
            return
        key = self._guesses[link.parent].spec.key
        targets = self._spelled(link.parent, link.parent_columns) or key
        if sorted(targets) != sorted(key) or len(key) != len(columns):
            self._add_by_other_key(table, columns, link.parent, targets)
            return
        columns = [columns[targets.index(part)] for part in key]
        if not self._share(table, columns, link.parent, key):
            guess.set_aside.append(f"{table}: {', '.join(columns)} is no link: no value of it is in {link.parent}.")
        elif len(columns) == 1 and columns[0] not in guess.spec.fkeys:
            guess.spec.fkeys[columns[0]] = link.parent
        elif (composite := CompositeKey(columns, link.parent)) not in guess.spec.links.values():
            guess.spec.fkeys[unused_name(link.parent, [*guess.columns, *guess.spec.fkeys])] = composite

    def _add_by_other_key(self, table: str, columns: Sequence[str], parent: str, targets: Sequence[str]) -> None:
        """Links go to a table's `pkey`, and this one goes to other columns."""
        self._guesses[table].doubts["fkeys"] = (
            f"{table}: {', '.join(columns)} points to {', '.join(targets)} of {parent}, which is not its `pkey`. "
            "Make it the `pkey` and add the link to `fkeys`, or do without the link."
        )

    def _guess_key(self, table: str) -> None:
        candidates = []
        for position, (column, kind) in enumerate(self._typed[table].types.items()):
            parts = words(column)
            keyed = bool(parts) and (parts[-1] in {*KEY_WORDS, "sku"} or parts[-1].endswith("id"))
            if _can_be_key(kind) and (keyed or (not position and kind not in ("FLOAT", "DOUBLE"))):
                own = parts == ["id"] or stem(column) == noun(table)
                candidates.append((not own, not keyed, position, column))
        for *_, column in sorted(candidates):
            if not column.startswith("Unnamed:") and self._is_unique(table, [column]):
                self._guesses[table].spec.pkey = column
                self._guesses[table].reasons["pkey"] = f"{column} is the key, as it is unique and never empty"
                return

    def _guess_link(self, table: str, column: str) -> None:
        if not _can_be_key(self._typed[table].types[column]):
            return
        found = []
        for parent in self._typed:
            if (strength := self._strength(table, column, parent)) is not None:
                share = self._share(table, [column], parent, self._guesses[parent].spec.key)
                found += [(strength, share, parent)] * (share >= (0.3 if any(strength) else _SURE_SHARE))
        if not found or not self._engine.value(f"SELECT count({name(column)}) FROM {self._typed[table].view}"):
            return
        *others, (strength, share, parent) = sorted(found)
        self._add_guessed(table, column, parent, share)
        if rivals := [other for *rank, other in others if rank == [strength, share]]:
            self._guesses[table].doubts[f"fkeys.{column}"] = (
                f"{table}: {column} may point to {parent} or to {' or '.join(rivals)}. Set `fkeys`."
            )

    def _add_guessed(self, table: str, column: str, parent: str, share: float) -> None:
        if not share:
            return
        guess = self._guesses[table]
        guess.spec.fkeys[column] = parent
        guess.reasons[f"fkeys.{column}"] = f"{column} points to {parent}, which has {share:.1%} of its values"
        if share < _SURE_SHARE:
            guess.doubts[f"fkeys.{column}"] = (
                f"{table}: {column} seems to point to {parent}, which has only {share:.0%} of its values. "
                "Confirm or change `fkeys`."
            )

    def _strength(self, table: str, column: str, parent: str) -> tuple[bool, ...] | None:
        """The signs in their names that a column points to a parent, strongest first. None if it cannot."""
        child, target = self._guesses[table], self._guesses[parent]
        if not isinstance(key := target.spec.pkey, str):
            return None
        named, thing = stem(column), noun(parent)
        if table == parent:
            superior = named in _SUPERIORS or (named != thing and named.endswith(thing))
            return (True,) if superior and column != key else None
        same_name = words(column) == words(key) != ["id"]
        # In film_category, a unique film_id is itself a link.
        signs = (named == thing, same_name and stem(key) == thing, same_name, named.endswith(thing))
        if column == child.spec.pkey:
            # Of two tables with one key, the one that it is named after is the parent, or else the larger.
            larger = (target.rows, -len(parent), parent) > (child.rows, -len(table), table)
            return signs if named != noun(table) and (named == thing or (same_name and larger)) else None
        # Small integers are found in any table's keys, so only text may go by its values alone.
        is_text = self._typed[table].types[column] == self._typed[parent].types[key] == "VARCHAR"
        return signs if any(signs) or is_text else None


def _can_be_key(kind: str) -> bool:
    return is_number(kind) or kind in ("VARCHAR", "BLOB", "UUID")


def _thing(column: str) -> str | None:
    """What a column identifies, if its name says so: `customer` for CustomerID, and for Customer Name."""
    parts = words(column)
    if parts[1:] and parts[-1] == "id":
        return "_".join(parts[:-1])
    named = stem(column).removesuffix("name")
    return named if named in _ENTITIES else None
