use rule any_job as train_unet with:
    """Train a segmentation U-Net. The output is a receipt; the model goes into models/."""
    input:
        patches=study.outputs_of("cut_patches"),
        translated=study.outputs_of("translate_patches"),
        start=study.outputs_of("train_unet"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_unet/{job}.log",
    wildcard_constraints:
        job=study.unfinished("train_unet"),
    priority: 3


use rule any_job as train_translator with:
    """Train a CycleGAN, a RestainNet or any other learnt method."""
    input:
        patches=study.outputs_of("cut_patches"),
        taught=study.outputs_of("translate_patches"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_translator/{job}.log",
    wildcard_constraints:
        job=study.unfinished("train_translator"),
    priority: 1


use rule any_job as fit_reference with:
    """Measure the colours to which a classical method normalises. They are stored as its model."""
    input:
        patches=study.outputs_of("cut_patches"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/fit_reference/{job}.log",
    wildcard_constraints:
        job=study.unfinished("fit_reference"),
    priority: 3


use rule any_job as train_pixelcnn with:
    """Train a PixelCNN++, on several GPUs if it is given them."""
    input:
        patches=study.outputs_of("cut_patches"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_pixelcnn/{job}.log",
    wildcard_constraints:
        job=study.unfinished("train_pixelcnn"),
    priority: 1


use rule any_job as train_classifier with:
    """Train a ResNet34 on normalised patches."""
    input:
        patches=study.outputs_of("cut_patches"),
        translated=study.outputs_of("translate_patches"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_classifier/{job}.log",
    wildcard_constraints:
        job=study.unfinished("train_classifier"),
    priority: 1
