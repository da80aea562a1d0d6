rule collect_models:
    """Gather the training histories and record the provenance."""
    input:
        study.result_inputs("collect_models"),
    output:
        models=study.result(RESULTS.models),
        history=study.result(RESULTS.history),
        provenance=study.result(RESULTS.provenance),
    log:
        study.log("collect_models"),
    benchmark:
        study.benchmark("collect_models")
    conda:
        study.environment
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
        pictures=study.result(RESULTS.pictures / "index.csv"),
    log:
        study.log("collect_pictures"),
    benchmark:
        study.benchmark("collect_pictures")
    conda:
        study.environment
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
        compute=study.result(RESULTS.compute),
    log:
        study.log("collect_compute"),
    benchmark:
        study.benchmark("collect_compute")
    conda:
        study.environment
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
        tables=study.result(RESULTS.tables / "index.csv"),
    log:
        study.log("tables"),
    benchmark:
        study.benchmark("tables")
    conda:
        study.environment
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps tables >{log} 2>&1"


rule figures:
    """Draw the figures."""
    input:
        study.result_inputs("figures"),
        results=rules.collect_compute.output,
    output:
        figures=study.result(RESULTS.figures / "index.csv"),
    log:
        study.log("figures"),
    benchmark:
        study.benchmark("figures")
    conda:
        study.environment
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps figures >{log} 2>&1"


rule page:
    """Write the report."""
    input:
        study.result_inputs("page"),
        tables=rules.tables.output,
        figures=rules.figures.output,
    output:
        page=study.result(RESULTS.report),
    log:
        study.log("page"),
    benchmark:
        study.benchmark("page")
    conda:
        study.environment
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps page >{log} 2>&1"
