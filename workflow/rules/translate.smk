rule translate_patches:
    """Translate a stain's fixed sample of held-out patches."""
    input:
        study.job_inputs,
    output:
        "work/translate/{job}.npy",
    log:
        "work/logs/translate_patches/{job}.log",
    benchmark:
        "work/benchmarks/translate_patches/{job}.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("infer")
    resources:
        **study.resources("infer"),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule translate_examples:
    """Translate and segment the examples of the gallery."""
    input:
        study.job_inputs,
    output:
        "work/gallery/{job}.npz",
    log:
        "work/logs/translate_examples/{job}.log",
    benchmark:
        "work/benchmarks/translate_examples/{job}.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("infer")
    resources:
        **study.resources("infer"),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"
