"""The paper's synthetic task: tables of integers, and SQL queries that SQLite answers."""

from tabenc.data.synthetic.baseline import limit_baseline
from tabenc.data.synthetic.generator import Generator
from tabenc.data.synthetic.settings import check
from tabenc.data.synthetic.templates import TEMPLATES, Query, template_of

__all__ = [
    "TEMPLATES",
    "Generator",
    "Query",
    "check",
    "limit_baseline",
    "template_of",
]
