from dataclasses import replace

import numpy as np

from lab import CPU
from normalisers import applied
from stainshift.plan.jobs import TrainJob, TranslateJob
from stainshift.training.session import train
from stainshift.translation.interface import load_translator
from trainings import session_for


def test_it_learns_its_teachers_colours(tmp_path):
    session = session_for("stainnet", tmp_path, epochs=2, patches=200, learning_rate=0.01)
    real = np.load(session.train[0][0])
    np.save(session.train[1][0], real[..., ::-1] // 2)
    train(replace(session, checkpoint_seconds=60))
    made = applied(load_translator(session.stored.folder, 0, CPU), real[0])
    assert abs(made.astype(int) - real[0, ..., ::-1] // 2).mean() < 3


def test_each_direction_learns_from_its_teacher_and_is_retrained_with_it(lab):
    plan = lab.write(methods=["stainnet"]).plan()
    pupils = [job for job in plan.all_of(TrainJob) if job.method == "stainnet"]
    assert {job.model.name for job in pupils} == {
        "stainnet-PAS-from-IHC-seed1",
        "stainnet-IHC-from-PAS-seed1",
    }
    for job in pupils:
        (taught,) = plan.all_of(TranslateJob, job.train[1])
        assert taught.patches == job.train[0]
        assert (taught.translation.method, taught.translation.model_stain) == (
            "cyclegan-instance",
            *job.model.stains,
        )
    keys = {job.model.key for job in pupils}
    assert keys.isdisjoint(lab.write(methods=["stainnet"], cyclegan={"epochs": 3}).model_keys().values())
    renamed = [
        {"name": "mine", "base": "cyclegan-instance"},
        {"name": "pupil", "base": "stainnet", "teacher": "mine"},
    ]
    assert keys < set(lab.write(methods=renamed).model_keys().values())


def test_a_teacher_that_cannot_teach_is_refused(lab):
    for teacher, message in (
        ("stainnet", "cannot teach"),
        ("untranslated", "cannot teach"),
        ("gan", "unknown method 'gan'"),
    ):
        assert message in lab.write(methods=["stainnet"], stainnet={"teacher": teacher}).problems()
