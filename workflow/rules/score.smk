rule score_mds1:
    """Count true and false pixels and objects for one translator and every U-Net seed."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
        segmenters=study.outputs_of("train_unet", "train_segmenter"),
    output:
        "work/score/{job}.csv",
    log:
        "work/logs/score_mds1/{job}.log",
    benchmark:
        "work/benchmarks/score_mds1/{job}.tsv"
    priority: 2
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule segment_slide:
    """Outline the objects on a whole slide, if the study asks for that."""
    input:
        tissue=study.outputs_of("find_tissue"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        segmenters=study.outputs_of("train_unet", "train_segmenter"),
    output:
        study.result("results/outlines/{job}.geojson"),
    log:
        "work/logs/segment_slide/{job}.log",
    benchmark:
        "work/benchmarks/segment_slide/{job}.tsv"
    wildcard_constraints:
        job=study.unfinished("segment_slide"),
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule collect_scores:
    """Gather the raw counts."""
    input:
        counts=study.all_outputs_of("score_mds1", into="collect_scores"),
        outlines=study.all_outputs_of("segment_slide", into="collect_scores"),
    output:
        scores=study.result(RESULTS.scores),
        objects=study.result(RESULTS.objects),
    log:
        study.log("collect_scores"),
    benchmark:
        study.benchmark("collect_scores")
    conda:
        study.environment
    threads: needs.threads("light")
    resources:
        **needs.resources("light"),
    shell:
        "exec python -P -m stainshift.launch.job collect_scores >{log} 2>&1"


rule appraise_translators:
    """Score a method's seeds and snapshots without the target's labels."""
    input:
        patches=study.outputs_of("cut_patches"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
        unets=study.outputs_of("train_unet"),
        pixelcnn=study.outputs_of("train_pixelcnn"),
    output:
        "work/appraise/{job}.json",
    log:
        "work/logs/appraise_translators/{job}.log",
    benchmark:
        "work/benchmarks/appraise_translators/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"
