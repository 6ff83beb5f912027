"""The columns that methods do not get, each with its reason."""

from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.sql import rules

_ADVICE = "If it was set with its row, list it in `known_in_advance`; if later, say when with `known_at`."


class Withheld:
    def __init__(self, query: LabelQuery) -> None:
        self._query, self._tables = query, query.tables
        self.reasons: dict[str, dict[str, str]] = {}
        """By table and column."""
        self.findings: list[str] = []
        self.updated_tables: set[str] = set()
        """Those in which some column was written after its row's time."""

    def remaining(self, table: str) -> list[str]:
        """The columns that a guard may still withhold."""
        return [column for column in self._tables.doubted(table) if column not in self.reasons.get(table, ())]

    def add(self, table: str, column: str, reason: str, advice: str = _ADVICE, *, verdict: str = "") -> None:
        """Columns that are derived from this one go too."""
        if column in self.reasons.setdefault(table, {}):
            return
        self.reasons[table][column] = reason
        self.findings.append(f"{table}.{column} {verdict}is withheld from methods: {reason}. {advice}".rstrip())
        for derived in self._tables.spec(table).derived:
            if derived in self.remaining(table) and column.lower() in self._inputs(table, derived):
                self.add(table, derived, f"it is derived from {column}", "")

    def add_suspect(self, table: str, column: str, reason: str) -> None:
        """For a column that only its statistics give away."""
        self.updated_tables.add(table)
        self.add(table, column, reason, verdict="is a suspect and ")

    def add_label_source(self, table: str, column: str) -> None:
        """The columns from which a derived one could be worked out go too."""
        self.add(table, column, "the label is read from it")
        inputs = self._inputs(table, column)
        for other in self.remaining(table):
            if other.lower() in inputs:
                self.add_label_source(table, other)

    def _inputs(self, table: str, column: str) -> set[str]:
        if not (sql := self._tables.spec(table).derived.get(column)):
            return set()
        return rules.columns_used(rules.parse(self._query.engine, f"SELECT ({sql}\n)", column))
