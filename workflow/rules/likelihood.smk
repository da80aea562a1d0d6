rule score_likelihood:
    """Measure the bits per dimension of real or translated tiles."""
    input:
        patches=study.outputs_of("cut_patches"),
        translated=study.outputs_of("translate_patches"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        pixelcnn=study.outputs_of("train_pixelcnn"),
    output:
        "work/likelihood/{job}.csv",
    log:
        "work/logs/score_likelihood/{job}.log",
    benchmark:
        "work/benchmarks/score_likelihood/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule sample_pixelcnn:
    """Draw tiles from a PixelCNN++."""
    input:
        pixelcnn=study.outputs_of("train_pixelcnn"),
    output:
        "work/generate/{job}.npy",
    log:
        "work/logs/sample_pixelcnn/{job}.log",
    benchmark:
        "work/benchmarks/sample_pixelcnn/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule collect_likelihoods:
    """Gather the likelihoods."""
    input:
        bits=study.all_outputs_of("score_likelihood", into="collect_likelihoods"),
    output:
        likelihoods=study.result(RESULTS.likelihoods),
    log:
        study.log("collect_likelihoods"),
    benchmark:
        study.benchmark("collect_likelihoods")
    conda:
        study.environment
    threads: needs.threads("light")
    resources:
        **needs.resources("light"),
    shell:
        "exec python -P -m stainshift.launch.job collect_likelihoods >{log} 2>&1"
