rule train_unet:
    """Train a segmentation U-Net. The output is a receipt; the model goes into models/."""
    input:
        patches=study.outputs_of("cut_patches"),
        translated=study.outputs_of("translate_patches"),
        start=study.outputs_of("train_unet"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_unet/{job}.log",
    benchmark:
        "work/benchmarks/train_unet/{job}.tsv"
    wildcard_constraints:
        job=study.unfinished("train_unet"),
    priority: 3
    conda:
        study.environment
    threads: needs.threads("train")
    resources:
        **needs.resources("train"),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule train_translator:
    """Train a CycleGAN, a RestainNet or any other learnt method."""
    input:
        patches=study.outputs_of("cut_patches"),
        taught=study.outputs_of("translate_patches"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_translator/{job}.log",
    benchmark:
        "work/benchmarks/train_translator/{job}.tsv"
    wildcard_constraints:
        job=study.unfinished("train_translator"),
    priority: 1
    conda:
        study.environment
    threads: needs.threads("train")
    resources:
        **needs.resources("train"),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule fit_reference:
    """Measure the colours to which a classical method normalises. They are stored as its model."""
    input:
        patches=study.outputs_of("cut_patches"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/fit_reference/{job}.log",
    benchmark:
        "work/benchmarks/fit_reference/{job}.tsv"
    wildcard_constraints:
        job=study.unfinished("fit_reference"),
    priority: 3
    conda:
        study.environment
    threads: needs.threads("light")
    resources:
        **needs.resources("light"),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} >{log} 2>&1"


rule train_pixelcnn:
    """Train a PixelCNN++, on several GPUs if it is given them."""
    input:
        patches=study.outputs_of("cut_patches"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_pixelcnn/{job}.log",
    benchmark:
        "work/benchmarks/train_pixelcnn/{job}.tsv"
    wildcard_constraints:
        job=study.unfinished("train_pixelcnn"),
    priority: 1
    conda:
        study.environment
    threads: needs.threads("train")
    resources:
        **needs.resources("train", needs.pixelcnn_gpus),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule train_classifier:
    """Train a ResNet34 on normalised patches."""
    input:
        patches=study.outputs_of("cut_patches"),
        translated=study.outputs_of("translate_patches"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_classifier/{job}.log",
    benchmark:
        "work/benchmarks/train_classifier/{job}.tsv"
    wildcard_constraints:
        job=study.unfinished("train_classifier"),
    priority: 1
    conda:
        study.environment
    threads: needs.threads("train")
    resources:
        **needs.resources("train"),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"
