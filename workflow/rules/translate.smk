rule fit_slides:
    """Measure each image once, for the classical methods."""
    input:
        study.job_inputs,
    output:
        "work/fit/{job}.json",
    log:
        "work/logs/fit_slides/{job}.log",
    benchmark:
        "work/benchmarks/fit_slides/{job}.tsv"
    priority: 3
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("slides")
    resources:
        **study.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} >{log} 2>&1"


rule translate_patches:
    """Translate stored patches."""
    input:
        study.job_inputs,
    output:
        "work/translate/{job}.npy",
    log:
        "work/logs/translate_patches/{job}.log",
    benchmark:
        "work/benchmarks/translate_patches/{job}.tsv"
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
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
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule probe_translator:
    """Check a translator for faults, and measure its cycle reconstructions."""
    input:
        study.job_inputs,
    output:
        "work/probe/{job}.npz",
    log:
        "work/logs/probe_translator/{job}.log",
    benchmark:
        "work/benchmarks/probe_translator/{job}.tsv"
    priority: 3
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule collect_probes:
    """Gather the checks, reconstructions and label-free scores."""
    input:
        study.result_inputs("collect_probes"),
    output:
        checks=study.result(RESULTS.checks),
        label_free=study.result(RESULTS.label_free),
        reconstructions=study.result(RESULTS.reconstructions),
    log:
        study.log("collect_probes"),
    benchmark:
        study.benchmark("collect_probes")
    conda:
        study.environment
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps collect_probes >{log} 2>&1"


rule translate_slide:
    """Write a whole translated slide, if the study asks for any."""
    input:
        study.job_inputs,
    output:
        "results/slides/{job}.tif",
    log:
        "work/logs/translate_slide/{job}.log",
    benchmark:
        "work/benchmarks/translate_slide/{job}.tsv"
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer"),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"
