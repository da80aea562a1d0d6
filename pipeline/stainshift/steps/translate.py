"""Translate a stain's fixed sample of held-out patches."""

from stainshift.slides.stack import write_stack
from stainshift.steps.context import Context
from stainshift.steps.device import device_for, translator_for
from stainshift.study.jobs import TranslateJob
from stainshift.training.patches import Patches

BATCH_SIZE = 4


def run(context: Context, job: TranslateJob) -> None:
    device = device_for(context)
    translator = translator_for(context, job.translation, device)
    assert translator is not None
    patches = Patches(context.plan.outputs(job.patches))
    with write_stack(job.output, patches.arrays[0].shape[1:]) as append:
        for batch in patches.batches(BATCH_SIZE, device):
            append(translator(batch).permute(0, 2, 3, 1).cpu().numpy())
