rule find_tissue:
    """Tell tissue from glass."""
    output:
        "work/tissue/{job}.npz",
    log:
        "work/logs/find_tissue/{job}.log",
    benchmark:
        "work/benchmarks/find_tissue/{job}.tsv"
    priority: 4
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("slides")
    resources:
        **needs.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} >{log} 2>&1"


rule read_outlines:
    """Read the annotations of any format into outlines."""
    output:
        "work/outlines/{job}.json",
    log:
        "work/logs/read_outlines/{job}.log",
    benchmark:
        "work/benchmarks/read_outlines/{job}.tsv"
    priority: 4
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("slides")
    resources:
        **needs.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} >{log} 2>&1"


rule cut_patches:
    """Cut patches at the working resolution."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
    output:
        "work/patches/{job}.npy",
    log:
        "work/logs/cut_patches/{job}.log",
    benchmark:
        "work/benchmarks/cut_patches/{job}.tsv"
    priority: 4
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("slides")
    resources:
        **needs.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} >{log} 2>&1"
