"""The defaults of a model that is not trained: those with which it is used anywhere else.

What depends on the model's own files is settled once those are read, in tokens/stock.py.
"""

from tabenc.config.run import MOST_TOKENS

MODEL = {
    "prefix": "causal",
    "lowercase": False,
    "max_tokens": MOST_TOKENS["generate"],  # or the model's context, if that is shorter
    "max_answer_tokens": 1024,  # room to reason
    "prompt": {"chat": None},
}
RECIPE = {"validation_beams": 1}
DECODING = {"beams": 1}
LEVELS = {"M": "M0", "PE": "TPE", "B": "B0", "E": "E0"}
FORMATS = ("TMD", "THTML", "TJSON", "TCSV", "TKV", "TYAML", "TLATEX")
