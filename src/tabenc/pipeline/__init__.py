"""A study on disk: what determines each result, where it lies, and the jobs that make it."""

RULES_VERSION = 2  # raise it when the rules of an earlier `tabenc init` would no longer work
OLD_RULES = (
    "error: this folder's workflow is from another release of tabenc. "
    "Run `tabenc upgrade` in it, which keeps your config, profiles, edits and results"
)


def require_rules(version: int) -> None:
    """Exit unless rules of that version work with this library. They call it before all else."""
    if version != RULES_VERSION:
        raise SystemExit(OLD_RULES)
