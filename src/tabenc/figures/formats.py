"""Writing for LaTeX and reStructuredText, so that users' text stays text."""

import re
import unicodedata

LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"},
    # After \\, LaTeX reads [ and * as options; - and ` would form ligatures.
    **{"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "`": "{`}"},
    **{"η": r"$\eta$", "ω": r"$\omega$", "²": "$^2$", "×": r"$\times$", "≤": r"$\le$"},
    **{"†": r"$\dagger$", "“": "``", "”": "''"},
    **{"−": "$-$", "–": "--{}", "—": "---{}", "…": r"\dots{}", "·": r"$\cdot$", "±": r"$\pm$"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "æ": r"\ae{}", "’": "'"},
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def printable(text: str) -> str:
    """One line with no control characters, which SVG and LaTeX both refuse."""
    return "".join(c for c in " ".join(text.split()) if c.isprintable())


def rst(text: str) -> str:
    """Also safe from Jinja, which Snakemake applies to a caption first."""
    return re.sub(r"([^\w\s]|_)", r"\\\1", printable(text))


def latex(text: str) -> str:
    """A character that pdfLaTeX's fonts lack is written as its code, like U+4E2D."""

    def escape(character: str) -> str:
        if character in LATEX or character.isascii():
            return LATEX.get(character, character)
        letter, *accents = list(unicodedata.normalize("NFD", character))
        if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in ACCENTS:
            return f"\\{ACCENTS[accents[0]]}{{{letter}}}"
        return f"{{[}}U+{ord(character):04X}{{]}}"

    return "".join(map(escape, unicodedata.normalize("NFC", printable(text))))
