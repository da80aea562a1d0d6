rule collect_models:
    """Gather the training histories and record the provenance."""
    input:
        study.result_inputs("collect_models"),
    output:
        models=RESULTS.models,
        history=RESULTS.history,
        provenance=RESULTS.provenance,
    log:
        "work/logs/collect_models.log",
    benchmark:
        "work/benchmarks/collect_models.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps collect_models >{log} 2>&1"


rule collect_pictures:
    """Store the pictures that the figures need."""
    input:
        study.result_inputs("collect_pictures"),
    output:
        pictures=directory(RESULTS.pictures),
    log:
        "work/logs/collect_pictures.log",
    benchmark:
        "work/benchmarks/collect_pictures.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps collect_pictures >{log} 2>&1"


rule collect_compute:
    """Add up the time that the jobs took, once the other results are gathered."""
    input:
        study.result_inputs("collect_compute"),
        scores=rules.collect_scores.output,
        likelihoods=rules.collect_likelihoods.output,
        probes=rules.collect_probes.output,
        tasks=rules.collect_tasks.output,
        models=rules.collect_models.output,
        pictures=rules.collect_pictures.output,
    output:
        compute=RESULTS.compute,
    log:
        "work/logs/collect_compute.log",
    benchmark:
        "work/benchmarks/collect_compute.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps collect_compute >{log} 2>&1"


rule tables:
    """Write the tables."""
    input:
        study.result_inputs("tables"),
        results=rules.collect_compute.output,
    output:
        tables=report(
            directory(RESULTS.tables),
            patterns=["{name}.md"],
            caption="../captions/indexed.rst",
            category="Tables",
        ),
    log:
        "work/logs/tables.log",
    benchmark:
        "work/benchmarks/tables.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    params:
        captions=Captions(RESULTS.tables),
    shell:
        "exec python -P -m stainshift.steps tables >{log} 2>&1"


rule figures:
    """Draw the figures."""
    input:
        study.result_inputs("figures"),
        results=rules.collect_compute.output,
    output:
        figures=report(
            directory(RESULTS.figures),
            patterns=[".".join(["{name}", study.plan.study.report.formats[0]])],
            caption="../captions/indexed.rst",
            category="Figures",
        ),
    log:
        "work/logs/figures.log",
    benchmark:
        "work/benchmarks/figures.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    params:
        captions=Captions(RESULTS.figures),
    shell:
        "exec python -P -m stainshift.steps figures >{log} 2>&1"


rule page:
    """Write the report."""
    input:
        study.result_inputs("page"),
        tables=RESULTS.tables,
        figures=RESULTS.figures,
    output:
        page=report(str(RESULTS.report), caption="../captions/page.rst", category="Report"),
    log:
        "work/logs/page.log",
    benchmark:
        "work/benchmarks/page.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps page >{log} 2>&1"
