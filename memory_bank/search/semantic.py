"""Search by meaning, with all-MiniLM-L6-v2 through ONNX. Importing this needs the `semantic` extra."""

import hashlib
import os
import sqlite3
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from memory_bank.errors import MemoryBankError
from memory_bank.search import ranking, vocabulary
from memory_bank.search.index import Index
from memory_bank.search.ranking import Match

try:
    import numpy
    import onnxruntime
    import tokenizers
    from huggingface_hub import hf_hub_download
except ImportError as error:
    raise MemoryBankError(
        f"--semantic needs the `semantic` extra ({error.name} is missing); "
        f"run {sys.executable} -m pip install onnxruntime 'tokenizers>=1' huggingface-hub"
    ) from None

HUB_MODEL = "Xenova/all-MiniLM-L6-v2"
FOLDER_VARIABLE = "MB_SEMANTIC_MODEL"
WEIGHT = 1.5
_BATCH = 16
_MOST_TOKENS = 256
_CONTEXT_CHARS = 300  # of the passage before
_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"


class Model:
    """The sentence model, which turns texts into vectors."""

    def __init__(self) -> None:
        folder = os.environ.get(FOLDER_VARIABLE)
        model, tokenizer = _files_in(folder) if folder else _files_from_hub()
        self.name = str(os.path.getsize(model))
        self._session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        definition = tokenizers.Tokenizer.from_file(tokenizer)
        definition.padding = None
        definition.truncation = tokenizers.Truncation(_MOST_TOKENS)
        self._tokenizer = definition.compile()

    def embed(self, texts: Sequence[str]) -> Any:
        """Return unit vectors, a row for each text."""
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        ids = numpy.zeros((len(tokens), max(map(len, tokens))), dtype=numpy.int64)
        mask = numpy.zeros_like(ids)
        for row, each in enumerate(tokens):
            ids[row, : len(each)] = each
            mask[row, : len(each)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        states = self._session.run(None, inputs)[0]
        pooled = (states * mask[:, :, None]).sum(axis=1)
        return (pooled / numpy.linalg.norm(pooled, axis=1, keepdims=True)).astype(numpy.float32)


class Meanings:
    """A vector for each passage of an index, read with the passage before it, and one for each whole record."""

    def __init__(self, index: Index, model: Model) -> None:
        self._index = index
        self._model = model
        self._spans: dict[int, slice] = {}  # where each record's passages are among the vectors
        texts: list[str] = []
        for row, packed in index.database.execute("SELECT row, packed FROM passages"):
            passages, _ = vocabulary.unpack(packed)
            self._spans[row] = slice(len(texts), len(texts) + len(passages))
            for before, passage in pairwise(["", *passages]):
                texts.append(f"{before[-_CONTEXT_CHARS:]} {passage}")
        vectors = _vectors(index.database, model, texts)
        if not vectors:
            return
        flat = numpy.frombuffer(b"".join(vectors), dtype=numpy.float16)
        self._passages = flat.reshape(len(vectors), -1).astype(numpy.float32)
        sums = numpy.stack([self._passages[span].sum(axis=0) for span in self._spans.values()])
        self._wholes = sums / numpy.linalg.norm(sums, axis=1, keepdims=True)

    def fuse(self, query: str, matches: Sequence[Match], most: int, among: Collection[int] | None) -> list[Match]:
        """Return the matches and the `most` records nearest in meaning, ranked by word score plus cosine."""
        if not self._spans:
            return []
        meaning = self._model.embed([query])[0]
        by_passage = self._passages @ meaning
        by_record = {}
        for (row, span), whole in zip(self._spans.items(), self._wholes @ meaning, strict=True):
            if among is None or row in among:
                by_record[row] = float(by_passage[span].max() + ranking.RECORD_WEIGHT * whole)
        found = {match.row: match for match in matches}
        for row in sorted(by_record, key=lambda row: by_record[row], reverse=True)[:most]:
            if row not in found:
                best_passage = int(by_passage[self._spans[row]].argmax())
                found[row] = ranking.load_match(self._index, row)._replace(passage=best_passage)
        top = matches[0].score if matches else 1.0
        return ranking.ranked(
            match._replace(score=match.score / top + WEIGHT * max(by_record[row], 0)) for row, match in found.items()
        )


def _files_in(folder: str) -> tuple[str, str]:
    """Return the paths of the model and of its tokenizer."""
    tokenizer = os.path.join(folder, "tokenizer.json")
    for name in ("onnx/model.onnx", "model.onnx"):
        model = os.path.join(folder, name)
        if os.path.isfile(model) and os.path.isfile(tokenizer):
            return model, tokenizer
    raise MemoryBankError(f"{FOLDER_VARIABLE} names {folder}, which lacks model.onnx or tokenizer.json")


def _files_from_hub() -> tuple[str, str]:
    def fetch(name: str) -> str:
        with suppress(OSError):  # once it is here, search makes no request
            return hf_hub_download(HUB_MODEL, name, local_files_only=True)
        return hf_hub_download(HUB_MODEL, name)

    try:
        return fetch("onnx/model.onnx"), fetch("tokenizer.json")
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise MemoryBankError(
            f"{HUB_MODEL} could not be downloaded ({cause}); or name a copy in {FOLDER_VARIABLE}"
        ) from None


def _vectors(database: sqlite3.Connection, model: Model, texts: Sequence[str]) -> list[bytes]:
    """Return each text's vector, in half precision. Those that the index lacks are computed and added to it."""
    keys = [hashlib.sha256(f"{model.name} {text}".encode()).digest()[:16] for text in texts]
    database.execute(_TABLE)
    stored = dict(database.execute("SELECT key, vector FROM vectors"))
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in stored}
    by_length = sorted(missing, key=lambda key: (len(missing[key]), key))  # so that batches need little padding
    for start in range(0, len(by_length), _BATCH):
        batch = by_length[start : start + _BATCH]
        vectors = model.embed([missing[key] for key in batch]).astype(numpy.float16)
        fresh = {key: vector.tobytes() for key, vector in zip(batch, vectors, strict=True)}
        stored.update(fresh)
        with database:
            database.execute("BEGIN")
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", fresh.items())
    return [stored[key] for key in keys]
