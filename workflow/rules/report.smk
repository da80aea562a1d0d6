rule collect_models:
    """Gather the training histories and record the provenance."""
    input:
        study.result_inputs("collect_models"),
    output:
        models=files.MODELS,
        history=files.HISTORY,
        provenance=files.PROVENANCE,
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
        pictures=directory(files.PICTURES),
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


rule tables:
    """Write the tables."""
    input:
        study.result_inputs("tables"),
        scores=files.SCORES,
        likelihoods=files.LIKELIHOODS,
        provenance=files.PROVENANCE,
    output:
        tables=directory(files.TABLES),
    log:
        "work/logs/tables.log",
    benchmark:
        "work/benchmarks/tables.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps tables >{log} 2>&1"


rule figures:
    """Draw the figures."""
    input:
        study.result_inputs("figures"),
        scores=files.SCORES,
        likelihoods=files.LIKELIHOODS,
        models=rules.collect_models.output,
        pictures=files.PICTURES,
    output:
        figures=directory(files.FIGURES),
    log:
        "work/logs/figures.log",
    benchmark:
        "work/benchmarks/figures.tsv"
    conda:
        "../../envs/stainshift.yaml"
    threads: study.threads("light")
    resources:
        **study.resources("light"),
    shell:
        "exec python -P -m stainshift.steps figures >{log} 2>&1"


rule page:
    """Write the report."""
    input:
        study.result_inputs("page"),
        tables=files.TABLES,
        figures=files.FIGURES,
        pictures=files.PICTURES,
        provenance=files.PROVENANCE,
    output:
        report=files.REPORT,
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
