"""Stand-ins for the commands of Slurm, PBS, LSF and SGE, with the replies that their manuals give.

Each job is a background process, whose number is the job's. While the file `down` exists, no command works.
The file `refusing` holds a refusal of each submission, `reply` an answer about any job, and `slow` the seconds
that any other command takes. Each call is noted in `calls`.
"""

START = """script=$(mktemp -p "$MOCK"); cat >"$script"; echo "$@" >>"$MOCK/asked"
for word; do [[ $before == -o ]] && log=$word; before=$word; done
[[ -e $MOCK/refusing ]] && { cat "$MOCK/refusing" >&2; exit 1; }
setsid sh "$script" >"$log" 2>&1 &
"""
ALIVE = 'for number; do :; done; grep -qs "^State:.[^Z]" /proc/${number%%.*}/status'
CANCEL = "for number; do [[ $number == -* ]] || kill -s KILL -- -${number%%.*}; done"
COMMANDS = {
    "slurm": {
        "sbatch": f'{START} echo "sbatch: a word from the site" >&2; [[ $* =~ -M.?(second)|--clusters.(second) ]] && echo "$!;second" || echo $!',
        "squeue": f'[[ $* != *--jobs* ]] || {{ {ALIVE} && echo RUNNING; }} || {{ echo "slurm_load_jobs error: Invalid job id specified" >&2; exit 1; }}',
        "scancel": CANCEL,
    },
    "pbs": {
        "qsub": f"{START} echo $!.server",
        "qstat": f'[[ $1 != -f ]] || {{ {ALIVE} && echo "    job_state = R"; }} || {{ echo "qstat: Unknown Job Id $2" >&2; exit 153; }}',
        "qdel": CANCEL,
    },
    "sge": {
        "qsub": f"{START} echo $!",
        "qstat": f'[[ $1 != -j ]] || {{ {ALIVE} && echo "job_number:    $2"; }} || {{ echo "Following jobs do not exist: " >&2; exit 1; }}',
        "qdel": CANCEL,
    },
    "lsf": {
        "bsub": f'{START} echo "Job <$!> is submitted to queue <c>."',
        "bjobs": f"{ALIVE} && echo RUN || echo EXIT",
        "lsid": "true",
        "bkill": CANCEL,
    },
}
WHILE_DOWN = {
    "slurm": 'echo "slurm_load_jobs error: Unable to contact slurm controller (connect failure)" >&2; exit 1',
    "pbs": 'echo "qstat: cannot connect to server pbs01 (errno=111)" >&2; exit 255',
    "sge": 'echo "error: commlib error: got select error (Connection refused)" >&2; exit 1',
    "lsf": "[[ $0 == *bjobs ]]; exit",  # It replies with nothing, and succeeds.
}


BEFORE = """echo "${0##*/} $*" >>"$MOCK/calls"
[[ -e $MOCK/slow && $0 != *sub && $0 != *sbatch ]] && sleep "$(<"$MOCK/slow")"
[[ -e $MOCK/reply && $0 =~ (squeue|qstat|bjobs)$ ]] && exec cat "$MOCK/reply"
"""


def mock_scheduler(name, folder, monkeypatch):
    folder.mkdir()
    for program, body in COMMANDS[name].items():
        (folder / program).write_text(
            f"#!/bin/bash\nif [[ -e $MOCK/down ]]; then {WHILE_DOWN[name]}; fi\n{BEFORE}{body}\n"
        )
        (folder / program).chmod(0o755)
    monkeypatch.setenv("MOCK", str(folder))
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    return folder
