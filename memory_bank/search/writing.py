"""Putting sources into the index's tables, and taking them out."""

from collections.abc import Iterable, Mapping

from memory_bank.errors import MemoryBankError
from memory_bank.search import documents, log_growth, profiles, sources, vocabulary
from memory_bank.search.document import Document
from memory_bank.search.index import Index


def write(index: Index, stamps: Mapping[str, int]) -> None:
    """Read these sources again, in one transaction. A stamp of 0 takes one out."""
    with index.database:
        index.database.execute("BEGIN IMMEDIATE")
        writer = _Writer(index)
        for source, stamp in stamps.items():
            try:
                writer.update(source, stamp)
            except (MemoryBankError, OSError) as error:
                index.problems.append(str(error))
                writer.remove(source)
        writer.vocabulary.write(index.database)


class _Writer:
    def __init__(self, index: Index) -> None:
        self.vocabulary = vocabulary.Changes()
        self._index = index
        self._bank = index.bank
        self._execute = index.database.execute

    def update(self, source: str, stamp: int) -> None:
        if not stamp:
            self.remove(source)
            return
        if source == self._bank.layout.log:
            self._update_log(source, stamp)
        elif documents.is_log(self._bank, source):
            self._compare_log(source)
        else:
            self._replace(source)
        self._execute("INSERT OR REPLACE INTO sources VALUES (?, ?)", (source, stamp))

    def _replace(self, source: str) -> None:
        self.remove(source)
        self._add_all(source, documents.read(self._bank, source))

    def _update_log(self, source: str, stamp: int) -> None:
        growth = log_growth.since(self._bank, self._log_extent())
        if growth.added is None:
            self._compare_log(source)
        else:
            self._add_all(source, documents.read_appended(self._bank, growth.added, growth.lines_above))
        self._execute("DELETE FROM log_extent")
        # Not if it changed while it was being read, nor if what comes next would be private.
        if growth.is_closed and sources.stamp(self._bank, source) == stamp:
            self._execute("INSERT INTO log_extent VALUES (?, ?)", growth.extent)

    def _compare_log(self, source: str) -> None:
        """Index the new entries and take out those that are gone. The others at most change their line."""
        indexed: dict[str, list[tuple[int, int]]] = {}
        query = "SELECT checksum, row, line FROM documents WHERE source = ? ORDER BY line DESC"
        for checksum, row, line in self._execute(query, (source,)):
            indexed.setdefault(checksum, []).append((row, line))
        new = []
        moved = []
        for logged in documents.log_entries(self._bank, source):
            same = indexed.get(logged.checksum())
            if not same:
                new.append(logged)
                continue
            row, line = same.pop()
            if line != logged.line:
                moved.append((documents.log_id(source, logged.line), logged.line, row))
        for gone in indexed.values():
            for row, _ in gone:
                self._remove_document(row)
        self._index.database.executemany("UPDATE documents SET id = ?, line = ? WHERE row = ?", moved)
        self._add_all(source, documents.of_log(source, new))

    def _log_extent(self) -> log_growth.Extent | None:
        row = self._execute("SELECT size, checksum FROM log_extent").fetchone()
        if row is None:
            return None
        return log_growth.Extent(*row)

    def remove(self, source: str) -> None:
        for (row,) in self._execute("SELECT row FROM documents WHERE source = ?", (source,)).fetchall():
            self._remove_document(row)
        self._execute("DELETE FROM sources WHERE name = ?", (source,))
        if source == self._bank.layout.log:
            self._execute("DELETE FROM log_extent")

    def _remove_document(self, row: int) -> None:
        query = "SELECT kind, topic_passages, passage_count, term_count FROM documents WHERE row = ?"
        kind, topic_passages, passage_count, term_count = self._index.one(query, row)
        terms = self._index.terms(row)
        self.vocabulary.remove(terms.split(), profiles.topic(terms, topic_passages))
        self._execute("DELETE FROM terms WHERE rowid = ?", (row,))
        for table in ("documents", "passages", "successions", "profiles"):
            self._execute(f"DELETE FROM {table} WHERE row = ?", (row,))
        self._change_totals(documents=-1, passages=-passage_count, terms=-term_count)
        if kind == "chat":
            self._remove_chat(row)

    def _remove_chat(self, row: int) -> None:
        from memory_bank.fixes import table as cures

        cures.remove(self._index.database, row)
        self._change_totals(chats=-1)

    def _add_all(self, source: str, found: Iterable[Document]) -> None:
        for document in found:
            self._add(source, document)

    def _add(self, source: str, document: Document) -> None:
        terms = "\n".join(self._index.analyser.lines(document.passages))
        words = terms.split()
        row = self._insert_document(source, document, len(words))
        passages = "\n".join(document.passages)
        self._execute("INSERT INTO passages VALUES (?, ?, ?)", (row, passages, document.ending))
        self._execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", (row, terms))
        for older in document.supersedes:
            self._execute("INSERT INTO successions VALUES (?, ?)", (row, older))
        if document.kind == "chat":
            self._add_chat(row, document)
        self.vocabulary.add(words, profiles.topic(terms, document.topic_passages))
        self._change_totals(documents=1, passages=len(document.passages), terms=len(words))

    def _insert_document(self, source: str, document: Document, term_count: int) -> int:
        """Returns its row."""
        statement = """INSERT INTO documents VALUES (
            NULL, :source, :id, :kind, :title, :line, :session_id, :started, :ended, :is_retired, :branch,
            :topic_passages, :passage_count, :term_count, :checksum
        )"""
        values = dict(document._asdict(), source=source, passage_count=len(document.passages), term_count=term_count)
        return self._execute(statement, values).lastrowid or 0

    def _add_chat(self, row: int, document: Document) -> None:
        from memory_bank.fixes import table as cures

        self._execute("INSERT INTO profiles VALUES (?, 0, '{}')", (row,))  # weighed after the transaction
        cures.add(self._index.database, row, document.cures, document.passes)
        cures.add_failures(self._index.database, row, document.failures)
        cures.add_sightings(self._index.database, row, document.sightings)
        self._change_totals(chats=1)

    def _change_totals(self, *, documents: int = 0, passages: int = 0, terms: int = 0, chats: int = 0) -> None:
        change = "documents = documents + ?, passages = passages + ?, terms = terms + ?, chats = chats + ?"
        self._execute(f"UPDATE totals SET {change}", (documents, passages, terms, chats))
