"""Splitting texts into words and counting them, in time that is bounded for each text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gnnauto.graph.cells import lengths

# How much of a text is read.
MAX_CHARACTERS = 10_000
_CHUNK_CHARACTERS = 2**22


def count_words(texts: pa.Array, words: list[str]) -> sp.csr_array:
    """Give how often each text has each of these words."""
    known = pa.array(words, texts.type)
    step = max(1, int(_CHUNK_CHARACTERS * len(texts) / max(1, texts.nbytes)))
    chunks = (_split(texts[start : start + step]) for start in range(0, len(texts), step))
    return sp.csr_array(sp.vstack([_count(chunk, known) for chunk in chunks], format="csr"))


def find_words(texts: pa.Array) -> tuple[np.ndarray, sp.csr_array]:
    """Give all the words of some texts, sorted, and how often each text has each."""
    split = _split(texts)
    words = split.flatten().unique().sort()
    words = words.filter(pc.not_equal(words, ""))
    return words.to_numpy(zero_copy_only=False), _count(split, words)


def _split(texts: pa.Array) -> pa.Array:
    """A word keeps the signs that end it, as "C++" and "C#" do. Any other symbol is a word."""
    texts = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, MAX_CHARACTERS))
    texts = pc.replace_substring_regex(texts, r"[^\pL\pN\pM\pS_# ]+", " ")
    texts = pc.replace_substring_regex(texts, r"([+#]+)|([^\PS+])", r"\1 \2 ")
    return pc.ascii_split_whitespace(texts)


def _count(split: pa.Array, words: pa.Array) -> sp.csr_array:
    columns = pc.index_in(split.flatten(), value_set=words).fill_null(-1).to_numpy()
    rows = np.repeat(np.arange(len(split), dtype=np.int32), lengths(split))[columns >= 0]
    cells = np.ones(len(rows)), (rows, columns[columns >= 0])
    # By way of CSC, whose counting sorts are quicker than sorting each row.
    return sp.csc_array(cells, (len(split), len(words))).tocsr()
