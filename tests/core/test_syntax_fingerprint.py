import ast

import pytest

from tabenc.core.syntax import fingerprint

PLAIN = """\
class A:
    async def f(self, a, *, b=None):
        return {**a, 'é': f'{a["k"]!r:>{b}} {b:.2f}'}, [1, 2.0, b'x', ...]
"""
DRESSED = """\
'''Module.'''
class A:  # a comment
    "Class."

    async def f(
        self, a, *, b=None,
    ):
        "Method."
        return ({**a, u"é": f"{a['k']!r:>{b}}" f" {b:.2f}"}, [0x1, 2.00, b"x", ...])
"""
DIFFERENT = [
    *("x", "'x'", "b'x'", "None", "'None'", "1", "1.0", "True", "'1'", "''", "0", "False"),
    *("f(a, b)", "f(a)(b)", "f(a(b))", "f((a, b))", "f(a=b)", "f(*a, b)", "f(**a)", "f(a)"),
    *("a[b:]", "a[:b]", "a[::b]", "a[b]", "a.b", "a - b - c", "a - (b - c)", "a + b - c"),
    *("['a', 'b']", "['a b']", "[[a], b]", "[[a, b]]", "{**a}", "{None: a}", "[]", "()"),
    *("f'{a}'", "f'{a!r}'", "f'{a} '", "f'{a:b}'", "f'{a}b'", "f'{a:{b}}'"),
    *("lambda *, a=1, b: 0", "lambda *, a, b=1: 0", "lambda a, /: 0", "lambda a: 0"),
    *("0\nif a:\n b\n c", "0\nif a:\n b\nc", "0\nif a:\n b\nelse:\n c"),
    *("0\nimport a", "0\nimport a as b", "0\nfrom a import b", "0\nfrom .a import b"),
]


@pytest.mark.parametrize("source", [PLAIN, DRESSED])
def test_neither_comments_docstrings_layout_nor_pythons_version_count(source):
    assert fingerprint(ast.parse(source)) == "b998f2f95816f7b4"


def test_programs_that_differ_have_different_fingerprints():
    found = {fingerprint(ast.parse(f"y = {source}")) for source in DIFFERENT}
    assert len(found) == len(DIFFERENT)
