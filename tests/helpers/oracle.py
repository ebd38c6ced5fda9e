"""The encodings as docs/encodings.md words them, in plain loops that share no code with tabenc."""

from typing import NamedTuple

PIECES = {"M1": "QRC", "M2": "QC", "M3": "QR", "M4": "QCL", "M5": "QRL", "M6": "QSL"}


class Token(NamedTuple):
    id: int
    role: str
    row: int
    col: int


def sequence(markers, header, rows, question, ids, start, end):
    """`ids` turns a text into token ids."""
    tokens = [Token(start, "global", 0, 0)]

    def add(text, role, row, col):
        tokens.extend(Token(i, role, row, col) for i in ids(text))

    add(question, "global", 0, 0)
    if markers == "T2":
        add("||", "table", 0, 0)
        for c in range(len(header)):
            add("col", "column", 0, c + 1)
    for r, cells in enumerate([header, *rows]):
        if markers == "T1":
            for word in ["row", str(r), ":"] if r else ["col", ":"]:
                add(word, "row", r, 0)
        if markers == "T2":
            add("row", "row", r, 0)
        for c, cell in enumerate(cells):
            if markers == "T2" or (markers == "T1" and c > 0):
                add("|", "cell", r, c + 1)
            add(cell, "text", r, c + 1)
    return [*tokens, Token(end, "global", 0, 0)]


def positions(scheme, tokens):
    found = []
    for i, token in enumerate(tokens):
        restarts = i == 0 or (scheme == "CPE" and _place(token) != _place(tokens[i - 1]))
        found.append(0 if restarts else found[-1] + 1)
    return found


def _place(token):
    return token.role != "global", token.row, token.col


def _in_scope(marker, other):
    if other.role == "global":
        return False
    if marker.role == "table":
        return True
    if marker.role == "row":
        return other.row == marker.row
    if marker.role == "column":
        return other.col == marker.col
    return marker.role == "cell" and (other.row, other.col) == (marker.row, marker.col)


def allowed(mask, a, b):
    if mask == "M0":
        return True
    in_table = "global" not in (a.role, b.role)
    holds = {
        "Q": not in_table,
        "R": in_table and a.row == b.row,
        "C": in_table and a.col == b.col,
        "S": in_table and a.row == b.row and a.col == b.col,
        "L": _in_scope(a, b) or _in_scope(b, a),
    }
    return any(holds[piece] for piece in PIECES[mask])


def relation(a, b):
    def kind(token):
        return "global" if token.role == "global" else "header" if token.row == 0 else "cell"

    same_row, same_col = a.row == b.row, a.col == b.col
    match kind(a), kind(b):
        case "cell", "cell":
            return 3 if same_row and same_col else 1 if same_row else 2 if same_col else 0
        case "cell", "header":
            return 4 if same_col else 0
        case "cell", "global":
            return 5
        case "header", "cell":
            return 6 if same_col else 0
        case "header", "header":
            return 8 if same_col else 7
        case "header", "global":
            return 9
        case "global", "cell":
            return 10
        case "global", "header":
            return 11
    return 12
