"""The shell script around each job's command, which notes a SIGTERM and a success in files.

Under proctrack/cgroup Slurm signals no process but the batch script's own, and Snakemake, which
lies between that and the run, passes nothing on. So the run watches the stop file. The other file
tells how a job ended once Slurm has forgotten it, on a cluster with or without accounting.
"""

import shlex
from pathlib import Path

from tabenc.core.files import write_text
from tabenc.pipeline.slurm.job import STOP_FILE

SCRIPT = f"""\
folder=$(dirname "$0")
export {STOP_FILE}="$folder/stop-$SLURM_JOB_ID"
rm -f "${STOP_FILE}"  # a requeued job keeps its id
trap ': > "${STOP_FILE}"; again=1' TERM
"$@" &
again=1
while [ "$again" ]; do again=; wait $!; status=$?; done  # a signal interrupts `wait`
[ $status != 0 ] || : > "$folder/done-$SLURM_JOB_ID"
exit $status
"""


class BatchScript:
    """The script, in a folder that belongs to one start of the workflow and outlives it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder.resolve() / "job.sh"
        write_text(self.path, SCRIPT)

    def around(self, command: str) -> str:
        """The command, run by this script in the place of the shell that Slurm signals."""
        return f"exec sh {shlex.quote(str(self.path))} {command}"

    def has_succeeded(self, job_id: str) -> bool:
        return self.path.with_name(f"done-{job_id}").exists()
