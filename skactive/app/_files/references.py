"""References from literature databases.

Each is kept as the lines of a RIS record, whichever format it came in, so that all have the same
columns and can be written back. An export adds its columns as notes.
"""

import re
from argparse import Namespace
from collections.abc import Iterable
from typing import BinaryIO, TextIO

import numpy as np
import pandas as pd
import rispy
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from skactive.app._files import exported
from skactive.app._files.cells import folded, spelled, tidied
from skactive.app._files.table import Table, check_size

_TAG = re.compile(r"^([A-Z][A-Z0-9])  -", re.MULTILINE)
_OUR_NOTE = re.compile(rf"^N1  - ({'|'.join(exported.COLUMNS)}): (.*)\n", re.MULTILINE)
# The columns that say what a paper is about. Databases differ in the tags that they use for them.
PAPER = {"title": "primary_title", "abstract": "notes_abstract"}
# The fields of other formats that RIS has a tag for. The others are kept as notes.
_FROM_PUBMED = {
    **{"TI": "TI", "BTI": "T1", "AB": "AB", "FAU": "AU", "DP": "PY", "JT": "T2", "VI": "VL"},
    **{"IP": "IS", "PG": "SP", "DOI": "DO", "MH": "KW", "OT": "KW", "LA": "LA", "PMID": "AN"},
}
_FROM_WEB_OF_SCIENCE = {
    **{"TI": "TI", "AB": "AB", "AU": "AU", "PY": "PY", "SO": "T2", "VL": "VL", "IS": "IS"},
    **{"BP": "SP", "EP": "EP", "DI": "DO", "DE": "KW", "LA": "LA", "UT": "AN"},
}


def read_ris(file: TextIO, options: Namespace) -> Table:
    references = []
    for number, part in enumerate(re.split(r"(?m)^ER  -.*", _lines(file)), start=1):
        first_tag = _TAG.search(part)
        lines = part[first_tag.start() :].split("\n")[:-1] if first_tag else []
        n_starts = sum(line.startswith("TY  -") for line in lines)
        if n_starts > 1:
            raise ValueError(f"Reference {number} does not end in 'ER  -'.")
        lines.sort(key=lambda line: not line.startswith("TY  -"))
        references.append("".join(f"{line}\n" for line in lines))
    if "TY  -" in references.pop():  # what follows the last end tag
        raise ValueError("Its last reference does not end in 'ER  -'. Is the file cut short?")
    return _as_table([reference for reference in references if reference])


def read_pubmed(file: TextIO, options: Namespace) -> Table:
    text = re.sub(r"\n {2,}", " ", _lines(file))
    text = re.sub(r"(?m)^AID - (\S+) \[doi\]", r"DOI - \1", text)
    records = re.split("(?m)^(?=PMID-)", text)[1:]
    fields = (re.findall(r"(?m)^([A-Z]+) *- (.*)", record) for record in records)
    return _as_table([as_reference(each, _FROM_PUBMED) for each in fields])


def read_web_of_science(file: TextIO, options: Namespace) -> Table:
    # A field goes on in indented lines. Among the authors, each line is a name of its own.
    text = re.sub(r"(?m)^AU .*(\n  .*)+", lambda it: it[0].replace("\n  ", "\nAU"), _lines(file))
    records = re.findall(r"(?m)^PT .*(?:\n(?!ER\b|PT ).*)*", re.sub(r"\n {2,}", " ", text))
    fields = (re.findall(r"(?m)^([A-Z][A-Z0-9]) (.*)", record) for record in records)
    return _as_table([as_reference(each, _FROM_WEB_OF_SCIENCE) for each in fields])


def _lines(file: TextIO) -> str:
    """Return the text without blank lines, and without what joining or pasting files leaves."""
    text = re.sub("[\r\n][\r\n\ufeff]*", "\n", file.read() + "\n").replace("\xa0", " ")
    return re.sub("(?m)^([A-Z][A-Z0-9][A-Z ]{2})[\u2013\u2014] ", r"\1- ", text)


def as_reference(fields: Iterable[tuple[str, str]], tags: dict[str, str]) -> str:
    """Return the RIS lines for pairs of a name and a text. `tags` has the RIS tag of a name."""
    lines = (
        f"{tags[name]}  - {tidied(text)}\n" if name in tags else f"N1  - {name}: {tidied(text)}\n"
        for name, text in fields
        if text.strip()
    )
    return "TY  - JOUR\n" + "".join(lines)


def _as_table(references: list[str]) -> Table:
    check_size(len(references))
    own = [_OUR_NOTE.sub("", reference) for reference in references]
    records = [
        _fields(lines) | dict(_OUR_NOTE.findall(reference))
        for lines, reference in zip(own, references, strict=True)
    ]
    cells = pd.DataFrame(records, index=range(1, len(records) + 1), dtype=object)
    main = tuple(name for name in PAPER if name in cells)
    return Table(cells, main_columns=main, references=tuple(own))


def _fields(reference: str) -> dict[str, str]:
    # rispy keeps "UK" for the tags that it does not know, and here it knows them all.
    names = rispy.TAG_KEY_MAPPING | {"UK": "UK"}
    names |= {tag: tag for tag in _TAG.findall(reference) if tag not in names}
    # Its first line only opens the record. As lists, repeated tags and continued lines are kept.
    [entry] = rispy.loads(f"TY  -\n{reference}ER  -\n", mapping=names, list_tags=list(names))
    for name, other in PAPER.items():
        if name not in entry and other in entry:
            entry[name] = entry.pop(other)
    return {
        name: (" " if name in PAPER else "; ").join(filter(None, values))
        for name, values in entry.items()
    }


def same_papers(texts: pd.DataFrame, files: np.ndarray) -> np.ndarray:
    """Return a number for each row, which it shares with the other copies of its paper.

    Copies have the same DOI, or the same letters in both their title and their abstract.
    """
    named = texts.rename(columns=folded).reindex(columns=[*PAPER, "doi"], fill_value="")
    title, abstract = (named[it].map(lambda text: re.sub(r"\W+", "", folded(text))) for it in PAPER)
    doi = named["doi"].str.lower().str.extract(r"(10\.\d+/\S*[^\s;,.])", expand=False)
    # All abstracts of a conference may have one DOI, which then names no paper.
    is_shared = title.groupby([doi, files]).transform("nunique") > 1
    doi = doi.mask(doi.isin(doi[is_shared]))
    words = (title + " " + abstract).where((title != "") & (abstract != ""))
    # In this graph, each row is joined to a node for its DOI and to one for its words.
    n_rows, codes = len(texts), pd.factorize(pd.concat([doi, words]))[0]
    links = np.flatnonzero(codes >= 0)
    edges = np.ones(len(links)), (links % n_rows, n_rows + codes[links])
    return connected_components(coo_matrix(edges, (3 * n_rows,) * 2), directed=False)[1][:n_rows]


def write_references(table: Table, file: BinaryIO) -> None:
    added = table.cells[[name for name in exported.COLUMNS if name in table.cells]]
    for reference, cells in zip(table.references, added.to_dict("records"), strict=True):
        texts = {name: tidied(spelled(cell)) for name, cell in cells.items()}
        notes = "".join(f"N1  - {name}: {text}\n" for name, text in texts.items() if text)
        file.write(f"{reference}{notes}ER  - \n\n".replace("\n", "\r\n").encode())
