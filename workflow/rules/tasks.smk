rule register_pairs:
    """Register two scans of the same tissue, and cut their common patches."""
    input:
        tissue=study.outputs_of("find_tissue"),
    output:
        "work/register/{job}.npy",
    log:
        "work/logs/register_pairs/{job}.log",
    benchmark:
        "work/benchmarks/register_pairs/{job}.tsv"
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


rule compare_pairs:
    """Measure how close a translation comes to the other scan."""
    input:
        pairs=study.outputs_of("register_pairs"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
    output:
        "work/compare/{job}.npz",
    log:
        "work/logs/compare_pairs/{job}.log",
    benchmark:
        "work/benchmarks/compare_pairs/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule vary_dyes:
    """Multiply RestainNet's dye inputs, and measure the change in its output."""
    input:
        patches=study.outputs_of("cut_patches"),
        translators=study.outputs_of("train_translator"),
    output:
        "work/dyes/{job}.npz",
    log:
        "work/logs/vary_dyes/{job}.log",
    benchmark:
        "work/benchmarks/vary_dyes/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule classify_patches:
    """Classify held-out patches with one method's classifiers."""
    input:
        patches=study.outputs_of("cut_patches"),
        translated=study.outputs_of("translate_patches"),
        classifiers=study.outputs_of("train_classifier"),
    output:
        "work/classify/{job}.csv",
    log:
        "work/logs/classify_patches/{job}.log",
    benchmark:
        "work/benchmarks/classify_patches/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule collect_tasks:
    """Gather the raw results of the tasks of Zhao et al."""
    input:
        registrations=study.all_outputs_of("register_pairs", into="collect_tasks"),
        pairs=study.all_outputs_of("compare_pairs", into="collect_tasks"),
        dyes=study.all_outputs_of("vary_dyes", into="collect_tasks"),
        classes=study.all_outputs_of("classify_patches", into="collect_tasks"),
        fits=study.all_outputs_of("fit_slides", into="collect_tasks"),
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
    threads: needs.threads("light")
    resources:
        **needs.resources("light"),
    shell:
        "exec python -P -m stainshift.launch.job collect_tasks >{log} 2>&1"
