rule fit_slides:
    """Measure each image once, for the classical methods."""
    input:
        tissue=study.outputs_of("find_tissue"),
    output:
        "work/fit/{job}.json",
    log:
        "work/logs/fit_slides/{job}.log",
    benchmark:
        "work/benchmarks/fit_slides/{job}.tsv"
    priority: 3
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("slides")
    resources:
        **needs.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} >{log} 2>&1"


rule translate_patches:
    """Translate stored patches."""
    input:
        patches=study.outputs_of("cut_patches"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
    output:
        "work/translate/{job}.npy",
    log:
        "work/logs/translate_patches/{job}.log",
    benchmark:
        "work/benchmarks/translate_patches/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule translate_examples:
    """Translate and segment the examples of the gallery."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
        unets=study.outputs_of("train_unet"),
    output:
        "work/gallery/{job}.npz",
    log:
        "work/logs/translate_examples/{job}.log",
    benchmark:
        "work/benchmarks/translate_examples/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule probe_translator:
    """Check a translator's quality, and measure its cycle reconstructions."""
    input:
        patches=study.outputs_of("cut_patches"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
    output:
        "work/probe/{job}.npz",
    log:
        "work/logs/probe_translator/{job}.log",
    benchmark:
        "work/benchmarks/probe_translator/{job}.tsv"
    priority: 3
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule collect_probes:
    """Gather the checks, reconstructions and label-free scores."""
    input:
        checks=study.all_outputs_of("probe_translator", into="collect_probes"),
        label_free=study.all_outputs_of("appraise_translators", into="collect_probes"),
        fields=study.all_outputs_of("translate_fields", "score_fields", into="collect_probes"),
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
    threads: needs.threads("light")
    resources:
        **needs.resources("light"),
    shell:
        "exec python -P -m stainshift.launch.job collect_probes >{log} 2>&1"


rule translate_slide:
    """Write a whole translated slide, if the study asks for any."""
    input:
        tissue=study.outputs_of("find_tissue"),
        translators=study.outputs_of("train_translator", "fit_reference"),
    output:
        study.result("results/slides/{job}.tif"),
    log:
        "work/logs/translate_slide/{job}.log",
    benchmark:
        "work/benchmarks/translate_slide/{job}.tsv"
    wildcard_constraints:
        job=study.unfinished("translate_slide"),
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer"),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"
