"""Which weights each output was made from.

A job's name holds the keys of its models, and a key says how a model is trained. It cannot say which weights
came of it: on a GPU, no two trainings give the same. So each job notes the hashes of those that it uses.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from stainshift.cohort.fingerprints import fingerprint
from stainshift.cohort.samples import File
from stainshift.core.files import write_bytes
from stainshift.core.result_files import RESULTS
from stainshift.plan.jobs import Job, TrainJob
from stainshift.plan.plan import STATE, Plan
from stainshift.store.models import StoredModel

HASHES = STATE / "weights"
NOTES = Path("work", "made-from")


class Weights(NamedTuple):
    """The final weights of a model, or a snapshot."""

    key: str
    file: str
    """Relative to the model's folder."""
    sha256: str


_NOTE = TypeAdapter(list[Weights])
_KNOWN = TypeAdapter(dict[str, File])


class StoredWeights:
    """The weights in a study's store. Each file is looked at once, when it is first asked for."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, plan
        self._names = {model.key: model.folder for model in plan.models}
        self._hashes: dict[tuple[str, str], str | None] = {}

    def stored(self, name: str) -> StoredModel:
        return StoredModel(self.folder / self.plan.model_folder(name))

    def final(self, name: str) -> str | None:
        """The hash of a model's final weights, if it is finished."""
        return self._hash(self.plan.model(name).key, self.stored(name).weights.name)

    def _hash(self, key: str, file: str) -> str | None:
        if (key, file) not in self._hashes:
            stored = self.stored(self._names[key])
            present = stored.finished and (stored.folder / file).is_file()
            self._hashes[key, file] = self._cached_hash(stored, key, file) if present else None
        return self._hashes[key, file]

    def _cached_hash(self, stored: StoredModel, key: str, file: str) -> str:
        cache = self.folder / HASHES / f"{key}.json"
        try:
            known = _KNOWN.validate_json(cache.read_bytes())
        except (FileNotFoundError, ValidationError):
            known = {}
        found = fingerprint(stored.folder, file, known.get(file))
        if found != known.get(file):
            write_bytes(cache, _KNOWN.dump_json(known | {file: found}))
        return found.fingerprint

    def _of_model(self, name: str) -> set[Weights]:
        stored, key = self.stored(name), self.plan.model(name).key
        paths = stored.weights, *map(stored.snapshot, stored.snapshot_epochs())
        files = (str(path.relative_to(stored.folder)) for path in paths)
        return {Weights(key, file, found) for file in files if (found := self._hash(key, file))}

    def has_replaced(self, used: Iterable[Weights]) -> bool:
        """Whether the store holds other weights in place of any of these.

        Weights that are merely gone leave their results valid, so that figures need no model.
        """
        return any(self._hash(weights.key, weights.file) not in (None, weights.sha256) for weights in used)

    def behind(self, inputs: Iterable[str]) -> set[Weights]:
        """The weights of the models among these jobs, and those behind the other jobs' outputs."""
        found: set[Weights] = set()
        for job in (self.plan.jobs[name] for name in inputs):
            found |= self._of_model(job.name) if isinstance(job, TrainJob) else set(self._noted(job) or ())
        return found

    def _note_file(self, job: Job) -> Path:
        """The file of the job's note. It lasts as long as the output: a whole slide outlives `work/`."""
        notes = RESULTS.keys if job.output.is_relative_to(RESULTS.folder) else NOTES
        return self.folder / notes / f"{job.name}.json"

    def _noted(self, job: Job) -> list[Weights] | None:
        try:
            return _NOTE.validate_json(self._note_file(job).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def note(self, job: Job) -> None:
        """Delete the job's old output, and note the weights that the new one will be made from.

        Call this before the job writes, so that no output ever stands beside another's note.
        """
        if self.plan.trainings_behind(job):
            (self.folder / job.output).unlink(missing_ok=True)
            write_bytes(self._note_file(job), _NOTE.dump_json(sorted(self.behind(job.inputs))))

    def is_stale(self, job: Job) -> bool:
        """Whether the job's output was made from other weights than the store's, or from unknown ones."""
        if not self.plan.trainings_behind(job):
            return False
        noted = self._noted(job)
        return noted is None or self.has_replaced(noted)
