use rule any_result as collect_models with:
    """Gather the training histories and record the provenance."""
    input:
        models=study.all_outputs_of(
            "train_unet",
            "train_segmenter",
            "train_translator",
            "train_pixelcnn",
            "train_classifier",
            "fit_reference",
            into="collect_models",
        ),
    output:
        models=study.result(RESULTS.models),
        history=study.result(RESULTS.history),
        provenance=study.result(RESULTS.provenance),
    log:
        study.log("collect_models"),
    benchmark:
        study.benchmark("collect_models")


use rule any_result as collect_pictures with:
    """Store the pictures that the figures need."""
    input:
        tissue=study.all_outputs_of("find_tissue", into="collect_pictures"),
        outlines=study.all_outputs_of("read_outlines", into="collect_pictures"),
        examples=study.all_outputs_of("translate_examples", into="collect_pictures"),
        checks=study.all_outputs_of("probe_translator", into="collect_pictures"),
        pairs=study.all_outputs_of("compare_pairs", into="collect_pictures"),
        dyes=study.all_outputs_of("vary_dyes", into="collect_pictures"),
        tiles=study.all_outputs_of("sample_pixelcnn", into="collect_pictures"),
        changes=study.all_outputs_of("translate_fields", into="collect_pictures"),
    output:
        pictures=study.result(RESULTS.pictures / "index.csv"),
    log:
        study.log("collect_pictures"),
    benchmark:
        study.benchmark("collect_pictures")


use rule any_result as collect_compute with:
    """Add up the time that the jobs took, once the other results are gathered."""
    input:
        study.no_job_outputs,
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


use rule any_result as tables with:
    """Write the tables."""
    input:
        study.no_job_outputs,
        results=rules.collect_compute.output,
    output:
        tables=study.result(RESULTS.tables / "index.csv"),
    log:
        study.log("tables"),
    benchmark:
        study.benchmark("tables")


use rule any_result as figures with:
    """Draw the figures."""
    input:
        study.no_job_outputs,
        results=rules.collect_compute.output,
    output:
        figures=study.result(RESULTS.figures / "index.csv"),
    log:
        study.log("figures"),
    benchmark:
        study.benchmark("figures")


use rule any_result as page with:
    """Write the report, and the models' cards."""
    input:
        study.no_job_outputs,
        tables=rules.tables.output,
        figures=rules.figures.output,
    output:
        page=study.result(RESULTS.report),
    log:
        study.log("page"),
    benchmark:
        study.benchmark("page")
