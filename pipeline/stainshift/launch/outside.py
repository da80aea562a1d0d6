"""Checking what a study takes from outside: translated images, exported networks and plugins."""

from pathlib import Path
from typing import TypeVar

from stainshift.cohort.fingerprints import fingerprint
from stainshift.cohort.samples import Sample
from stainshift.config.annotations import folded
from stainshift.config.models import ModelSettings
from stainshift.config.outside import ImagesSettings, OnnxSettings, OnnxTranslatorSettings
from stainshift.config.plugins import is_plugin, source_key
from stainshift.config.study import Method, NamedSegmenter, OutsideSegmenter, Study
from stainshift.core.code_keys import code_key, file_key
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest, joint_hash
from stainshift.core.own_process import run_module
from stainshift.launch.inspection import Cache

Exported = TypeVar("Exported", bound=OnnxSettings)


class Outside:
    """It fills in what the files say. Their readers are imported only if a study has such files."""

    def __init__(self, folder: Path, study: Study, samples: list[Sample], cache: Cache) -> None:
        self.folder, self.study, self.samples, self.cache = folder, study, samples, cache
        self.stains = sorted({sample.stain for sample in samples})
        self.problems: list[str] = []
        self.findings: list[str] = []

    def checked_study(self) -> Study:
        """Return the study with what its files say. Afterwards, `samples` have their given translations."""
        study = self.study.with_methods(self._method)
        segmenters = map(self._segmenter, study.segmenters)
        return study.model_copy(update={"segmenters": tuple(segmenters)})

    def _method(self, method: Method) -> Method:
        settings = method.settings
        try:
            if isinstance(settings, ImagesSettings):
                settings = self._images(method.name, settings)
            elif isinstance(settings, OnnxTranslatorSettings):
                self._require_stain(settings.destination)
                settings = self._network(settings, settings.image_stain)
            elif is_plugin(settings):
                self._try_plugin(settings)
        except Problem as problem:
            self.problems += [f"{method.name}: {message}" for message in problem.messages]
        return method.model_copy(update={"settings": settings})

    def _segmenter(self, segmenter: NamedSegmenter | OutsideSegmenter) -> NamedSegmenter | OutsideSegmenter:
        settings = segmenter.settings
        try:
            if isinstance(segmenter, OutsideSegmenter):
                settings = self._trained_elsewhere(settings, segmenter.stain)
            elif is_plugin(settings):
                self._try_plugin(segmenter.settings.for_trial())
        except Problem as problem:
            self.problems += [f"{segmenter.name}: {message}" for message in problem.messages]
        return segmenter.model_copy(update={"settings": settings})

    def _trained_elsewhere(self, settings: ModelSettings, stain: str) -> ModelSettings:
        self._require_stain(stain)
        ours, theirs = self.study.unet.class_names, dict(settings)["class_names"]
        if list(map(folded, ours)) != list(map(folded, theirs)):
            known, wanted = (", ".join(names) or "one class" for names in (theirs, ours))
            raise Problem(f"it has learnt {known}, and the study has {wanted}. Make `classes` alike.")
        return self._network(settings, stain) if isinstance(settings, OnnxSettings) else settings

    def _require_stain(self, stain: str) -> None:
        if stain not in self.stains:
            raise Problem(f"the sheet has no stain '{stain}'. Name one of {', '.join(self.stains)}.")

    def _images(self, name: str, settings: ImagesSettings) -> ImagesSettings:
        from stainshift.launch.given_images import GivenImages

        given = GivenImages(self.folder, settings, self.study.mpp, self.cache)
        folders = {stain for stain in self.stains if folded(stain) in given.stains}
        for number, sample in enumerate(self.samples):
            try:
                found = {stain: image for stain in self.stains if (image := given.of(sample, stain))}
            except Problem as problem:
                self.problems += [f"{name}: {message}" for message in problem.messages]
                continue
            folders |= found.keys()
            self.samples[number] = sample.model_copy(update={"given": sample.given | {name: found}})
        # Without any folder, the plan's problem lists the files that belong into the source's.
        return settings.model_copy(update={"folders": tuple(sorted(folders or [self.study.source]))})

    def _hash(self, path: Path) -> str:
        known = self.cache.files.get(str(path))
        if not (self.folder / path).is_file():
            if known is None:
                raise Problem(f"{path} is missing. Correct the path; it is relative to the study file.")
            self.findings.append(f"{path} is absent, and is taken as it was when last seen.")
        self.cache.files[str(path)] = fingerprint(self.folder, str(path), known)
        return self.cache.files[str(path)].fingerprint

    def _network(self, settings: Exported, stain: str | None) -> Exported:
        path = Path(settings.file).expanduser()
        main = self._hash(path)
        if main not in self.cache.weights_files:
            from stainshift.networks.onnx import weights_files

            self.cache.weights_files[main] = weights_files(self.folder / path)
        names = self.cache.weights_files[main]
        content = joint_hash([main, *(self._hash(path.parent / name) for name in names)])
        stated = settings.model_dump(mode="json", exclude={"file"})
        key = digest(content, stated, stain, self.study.mpp, code_key("stainshift.launch.onnx_trial"))
        if key not in self.cache.networks:
            from stainshift.launch.onnx_trial import try_network

            if not (self.folder / path).is_file():
                raise Problem(f"{path} is missing, and has to be tried again. Bring it back.")
            example = self._example(stain)
            self.cache.networks[key] = try_network(self.folder, self.study, example, settings, content)
        facts, finding = self.cache.networks[key]
        self.findings.append(finding)
        return settings.model_copy(update={"weights_files": names, "facts": facts})

    def _example(self, stain: str | None) -> Sample:
        if stain:
            self._require_stain(stain)
        usable = [s for s in self.samples if stain in (None, s.stain) and s.tissue_fraction]
        if not usable:
            raise Problem(f"no image of {stain or 'the sheet'} shows tissue on which to try it.")
        return min(usable, key=lambda sample: (not sample.objects, sample.split == "test", sample.sample))

    def _try_plugin(self, settings: ModelSettings) -> None:
        """Try a plugin's model in a process of its own, since planning imports no torch."""
        try:
            sources = source_key(settings), file_key(Path(__file__).with_name("plugin_trial.py"))
        except SyntaxError as error:
            raise Problem(f"its plugin cannot be read. {error}.") from None
        key = digest(sources, settings.model_dump(mode="json"))
        if key in self.cache.trials:
            return
        plugins = [str(self.folder / Path(path).expanduser()) for path in self.study.plugins]
        if cause := run_module("stainshift.launch.plugin_trial", settings.model_dump_json(), *plugins).fault:
            raise Problem(f"its plugin fails its trial on synthetic patches. {cause}.")
        self.cache.trials[key] = 0, ""
