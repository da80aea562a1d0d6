rule score_likelihood:
    """Measure the bits per dimension of real or translated tiles."""
    input:
        study.job_inputs,
    output:
        "work/likelihood/{job}.csv",
    log:
        "work/logs/score_likelihood/{job}.log",
    benchmark:
        "work/benchmarks/score_likelihood/{job}.tsv"
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule sample_pixelcnn:
    """Draw tiles from a PixelCNN++."""
    input:
        study.job_inputs,
    output:
        "work/generate/{job}.npy",
    log:
        "work/logs/sample_pixelcnn/{job}.log",
    benchmark:
        "work/benchmarks/sample_pixelcnn/{job}.tsv"
    group:
        study.group
    conda:
        study.environment
    threads: study.threads("infer")
    resources:
        **study.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.steps {wildcards.job} {resources.gpu} >{log} 2>&1"


rule collect_likelihoods:
    """Gather the likelihoods."""
    input:
        study.result_inputs("collect_likelihoods"),
    output:
        likelihoods=study.result(RESULTS.likelihoods),
    log:
        study.log("collect_likelihoods"),
    benchmark:
        study.benchmark("collect_likelihoods")
    conda:
        study.environment
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps collect_likelihoods >{log} 2>&1"
