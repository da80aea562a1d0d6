rule find_tissue:
    """Tell tissue from glass."""
    input:
        study.job_inputs,
    output:
        "work/tissue/{job}.npz",
    log:
        "work/logs/find_tissue/{job}.log",
    benchmark:
        "work/benchmarks/find_tissue/{job}.tsv"
    priority: 4
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("slides")
    resources:
        **study.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} >{log} 2>&1"


rule read_outlines:
    """Read the annotations of any format into outlines."""
    input:
        study.job_inputs,
    output:
        "work/outlines/{job}.json",
    log:
        "work/logs/read_outlines/{job}.log",
    benchmark:
        "work/benchmarks/read_outlines/{job}.tsv"
    priority: 4
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("slides")
    resources:
        **study.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} >{log} 2>&1"


rule cut_patches:
    """Cut patches at the working resolution."""
    input:
        study.job_inputs,
    output:
        "work/patches/{job}.npy",
    log:
        "work/logs/cut_patches/{job}.log",
    benchmark:
        "work/benchmarks/cut_patches/{job}.tsv"
    priority: 4
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("slides")
    resources:
        **study.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} >{log} 2>&1"
