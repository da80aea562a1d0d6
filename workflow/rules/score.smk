rule score_mds1:
    """Count true and false pixels and objects for one translator and every U-Net seed."""
    input:
        study.job_inputs,
    output:
        "work/score/{job}.csv",
    log:
        "work/logs/score_mds1/{job}.log",
    benchmark:
        "work/benchmarks/score_mds1/{job}.tsv"
    priority: 2
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule collect_scores:
    """Gather the raw counts."""
    input:
        study.result_inputs("collect_scores"),
    output:
        scores=study.result(RESULTS.scores),
        objects=study.result(RESULTS.objects),
    log:
        study.log("collect_scores"),
    benchmark:
        study.benchmark("collect_scores")
    conda:
        study.environment
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps collect_scores >{log} 2>&1"


rule appraise_translators:
    """Score a method's seeds and snapshots without the target's labels."""
    input:
        study.job_inputs,
    output:
        "work/appraise/{job}.json",
    log:
        "work/logs/appraise_translators/{job}.log",
    benchmark:
        "work/benchmarks/appraise_translators/{job}.tsv"
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"
