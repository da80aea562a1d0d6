rule register_pairs:
    """Register two scans of the same tissue, and cut their common patches."""
    input:
        study.job_inputs,
    output:
        "work/register/{job}.npy",
    log:
        "work/logs/register_pairs/{job}.log",
    benchmark:
        "work/benchmarks/register_pairs/{job}.tsv"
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


rule compare_pairs:
    """Measure how close a translation comes to the other scan."""
    input:
        study.job_inputs,
    output:
        "work/compare/{job}.npz",
    log:
        "work/logs/compare_pairs/{job}.log",
    benchmark:
        "work/benchmarks/compare_pairs/{job}.tsv"
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule vary_dyes:
    """Multiply RestainNet's dye inputs, and measure the change in its output."""
    input:
        study.job_inputs,
    output:
        "work/dyes/{job}.npz",
    log:
        "work/logs/vary_dyes/{job}.log",
    benchmark:
        "work/benchmarks/vary_dyes/{job}.tsv"
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule classify_patches:
    """Classify held-out patches with one method's classifiers."""
    input:
        study.job_inputs,
    output:
        "work/classify/{job}.csv",
    log:
        "work/logs/classify_patches/{job}.log",
    benchmark:
        "work/benchmarks/classify_patches/{job}.tsv"
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule collect_tasks:
    """Gather the raw results of the second paper's tasks."""
    input:
        study.result_inputs("collect_tasks"),
    output:
        pairs=study.result(RESULTS.pairs),
        histograms=study.result(RESULTS.histograms),
        registrations=study.result(RESULTS.registrations),
        dyes=study.result(RESULTS.dyes),
        classes=study.result(RESULTS.classes),
        fits=study.result(RESULTS.fits),
    log:
        study.log("collect_tasks"),
    benchmark:
        study.benchmark("collect_tasks")
    conda:
        study.environment
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps collect_tasks >{log} 2>&1"
