"""Search by meaning, with all-MiniLM-L6-v2 through ONNX. An optional extra, which hooks never load."""

import hashlib
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.search import ranking
from memory_bank.search.index import Index
from memory_bank.search.ranking import Match

HUB_MODEL = "Xenova/all-MiniLM-L6-v2"
FOLDER_VARIABLE = "MB_SEMANTIC_MODEL"
CACHE_FILE = "vectors-1.sqlite"
WEIGHT = 1.5
_BATCH = 16
_MOST_TOKENS = 256


def _model_files() -> tuple[str, str]:
    if folder := os.environ.get(FOLDER_VARIABLE):
        models = (os.path.join(folder, name) for name in ("onnx/model.onnx", "model.onnx"))
        model, tokenizer = next(filter(os.path.isfile, models), ""), os.path.join(folder, "tokenizer.json")
        if not model or not os.path.isfile(tokenizer):
            raise MemoryBankError(f"{FOLDER_VARIABLE} names {folder}, which lacks model.onnx or tokenizer.json")
        return model, tokenizer
    from huggingface_hub import hf_hub_download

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


class Model:
    def __init__(self) -> None:
        try:
            import onnxruntime
            import tokenizers

            model, tokenizer = _model_files()
        except ImportError as error:
            import sys

            install = f"{sys.executable} -m pip install onnxruntime 'tokenizers>=1' huggingface-hub"
            raise MemoryBankError(
                f"--semantic needs the `semantic` extra ({error.name} is missing); run {install}"
            ) from None
        self.name = f"{os.path.getsize(model)}"
        self._session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        definition = tokenizers.Tokenizer.from_file(tokenizer)
        definition.padding, definition.truncation = None, tokenizers.Truncation(_MOST_TOKENS)
        self._tokenizer = definition.compile()

    def embed(self, texts: Sequence[str]) -> Any:
        """Unit vectors, a row for each text."""
        import numpy

        tokens = [self._tokenizer.encode(text).ids for text in texts]
        ids = numpy.zeros((len(tokens), max(map(len, tokens))), dtype=numpy.int64)
        mask = numpy.zeros_like(ids)
        for row, each in enumerate(tokens):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        states = self._session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})[0]
        pooled = (states * mask[:, :, None]).sum(axis=1)
        return (pooled / numpy.linalg.norm(pooled, axis=1, keepdims=True)).astype(numpy.float32)


def _open_cache(bank: Bank) -> sqlite3.Connection:
    """In memory where the stored one is corrupt or cannot be written."""
    table = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
    if not bank.awaits_init:
        with suppress(MemoryBankError, OSError):
            bank.private_dir()
            files.create(bank.private_file(CACHE_FILE))
            cache = sqlite3.connect(bank.private_file(CACHE_FILE), timeout=30)
            try:
                cache.execute(table)
                if cache.execute("PRAGMA quick_check").fetchone() == ("ok",):
                    return cache
            except sqlite3.DatabaseError:
                pass
            cache.close()
            files.remove(bank.private_file(CACHE_FILE))
    cache = sqlite3.connect(":memory:")
    cache.execute(table)
    return cache


class Meanings:
    """A vector for each passage of an index, read with the passage before it. Only new ones are computed."""

    def __init__(self, index: Index, model: Model) -> None:
        import numpy

        self._index, self._model = index, model
        self._spans: dict[int, slice] = {}
        texts: list[str] = []
        for row, joined in index.database.execute("SELECT row, text FROM passages"):
            passages = joined.split("\n")
            self._spans[row] = slice(len(texts), len(texts) + len(passages))
            texts += (f"{before[-300:]} {passage}" for before, passage in zip(["", *passages], passages, strict=False))
        keys = [hashlib.sha256(f"{model.name} {text}".encode()).digest()[:16] for text in texts]
        with closing(_open_cache(index.bank)) as cache:
            stored = dict(cache.execute("SELECT key, vector FROM vectors"))
            missing = sorted(
                {(len(text), key, text) for key, text in zip(keys, texts, strict=True) if key not in stored}
            )
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                vectors = model.embed([text for _, _, text in batch]).astype(numpy.float16)
                fresh = {key: vector.tobytes() for (_, key, _), vector in zip(batch, vectors, strict=True)}
                stored |= fresh
                with suppress(sqlite3.OperationalError), cache:
                    cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", fresh.items())
        flat = numpy.frombuffer(b"".join(stored[key] for key in keys), dtype=numpy.float16)
        self._vectors = flat.reshape(len(keys), -1).astype(numpy.float32) if keys else None
        if self._vectors is not None:
            sums = numpy.stack([self._vectors[span].sum(axis=0) for span in self._spans.values()])
            self._wholes = sums / numpy.linalg.norm(sums, axis=1, keepdims=True)

    def fuse(self, query: str, matches: Sequence[Match], most: int) -> list[Match]:
        """The sum of the scaled word score and the cosine: as for words, the best passage plus half the record."""
        if self._vectors is None:
            return []
        meaning = self._model.embed([query])[0]
        similarity, wholes = self._vectors @ meaning, zip(self._spans.items(), self._wholes @ meaning, strict=True)
        best = {row: float(similarity[span].max() + ranking.RECORD_WEIGHT * whole) for (row, span), whole in wholes}
        nearest = sorted(best, key=best.__getitem__, reverse=True)[:most]
        found = {match.row: match for match in matches}
        for row in (row for row in nearest if row not in found):
            found[row] = ranking.load(self._index, row)._replace(passage=int(similarity[self._spans[row]].argmax()))
        top = matches[0].score if matches else 1.0
        return ranking.ranked(
            match._replace(score=match.score / top + WEIGHT * max(best[row], 0)) for row, match in found.items()
        )
