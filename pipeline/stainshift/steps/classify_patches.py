"""Classify held-out patches with every seed of one method's classifiers."""

import torch

from stainshift.config.tasks import ClassifierSettings
from stainshift.core.errors import Problem
from stainshift.core.files import write_text
from stainshift.plan.jobs import ClassifyJob
from stainshift.steps.support.context import Context
from stainshift.steps.support.device import device_for
from stainshift.store.models import StoredModel
from stainshift.training.classification import classifier
from stainshift.training.patches import Patches
from stainshift.training.weights import load_weights


@torch.no_grad()
def run(context: Context, job: ClassifyJob) -> None:
    plan = context.plan
    device = device_for(context)
    patches = Patches(plan.outputs(job.patches.shown))
    lines = ["image,model_seed,predicted"]
    for name in job.classifiers:
        model = plan.model(name)
        assert isinstance(model.settings, ClassifierSettings)
        network = load_weights(
            classifier(model.settings), StoredModel(plan.model_folder(name)).weights, device
        )
        batches = patches.batches(model.settings.batch_size, device)
        logits = torch.cat([network(stored[:, :3] / 255) for stored in batches])
        if not logits.isfinite().all():
            raise Problem(f"The output of {name} is not finite, so it cannot be scored.")
        lines += [
            f"{image},{model.seed},{found}" for image, found in enumerate(logits.argmax(dim=1).tolist())
        ]
    write_text(job.output, "\n".join(lines) + "\n")
