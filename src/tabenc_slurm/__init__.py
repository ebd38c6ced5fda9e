"""Snakemake's Slurm executor, extended to run a study on a shared cluster, unwatched.

Snakemake loads every package named `snakemake_executor_plugin_*` into every workflow, and takes the
names of the profile's settings from the package's name. This one has another name: only a study
loads it, and a profile's `executor: slurm` and `slurm-*` settings apply to it as they are.
"""

from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from tabenc_slurm.executor import Executor


def register() -> None:
    """Make `executor: slurm` mean the extended executor, in this process."""
    ExecutorPluginRegistry().get_plugin("slurm").executor = Executor
