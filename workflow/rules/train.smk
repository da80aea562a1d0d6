rule train_unet:
    """Train a segmentation U-Net. The output is a receipt; the model goes into models/."""
    input:
        study.job_inputs,
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_unet/{job}.log",
    benchmark:
        "work/benchmarks/train_unet/{job}.tsv"
    wildcard_constraints:
        job=study.trainings("unet", "adapted", "segmentation"),
    priority: 3
    conda:
        study.environment
    threads: study.threads("train")
    resources:
        **study.resources("train"),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule train_translator:
    """Train a CycleGAN, a RestainNet or any other method."""
    input:
        study.job_inputs,
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_translator/{job}.log",
    benchmark:
        "work/benchmarks/train_translator/{job}.tsv"
    wildcard_constraints:
        job=study.trainings("translator"),
    priority: 1
    conda:
        study.environment
    threads: study.threads("train")
    resources:
        **study.resources("train"),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule train_pixelcnn:
    """Train a PixelCNN++, on several GPUs if it is given them."""
    input:
        study.job_inputs,
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_pixelcnn/{job}.log",
    benchmark:
        "work/benchmarks/train_pixelcnn/{job}.tsv"
    wildcard_constraints:
        job=study.trainings("pixelcnn"),
    priority: 1
    conda:
        study.environment
    threads: study.threads("train")
    resources:
        **study.resources("train", study.pixelcnn_gpus),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule train_classifier:
    """Train a ResNet34 on normalised patches."""
    input:
        study.job_inputs,
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_classifier/{job}.log",
    benchmark:
        "work/benchmarks/train_classifier/{job}.tsv"
    wildcard_constraints:
        job=study.trainings("classification"),
    priority: 1
    conda:
        study.environment
    threads: study.threads("train")
    resources:
        **study.resources("train"),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"
