use rule any_job as fit_slides with:
    """Measure each image once, for the classical methods."""
    input:
        tissue=study.outputs_of("find_tissue"),
    output:
        "work/fit_slides/{job}.json",
    log:
        "work/logs/fit_slides/{job}.log",
    priority: 3


use rule any_job as translate_patches with:
    """Translate stored patches."""
    input:
        patches=study.outputs_of("cut_patches"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
    output:
        "work/translate_patches/{job}.npy",
    log:
        "work/logs/translate_patches/{job}.log",


use rule any_job as translate_examples with:
    """Translate and segment the examples of the gallery."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
        unets=study.outputs_of("train_unet"),
    output:
        "work/translate_examples/{job}.npz",
    log:
        "work/logs/translate_examples/{job}.log",


use rule any_job as probe_translator with:
    """Check a translator's quality, and measure its cycle reconstructions."""
    input:
        patches=study.outputs_of("cut_patches"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
    output:
        "work/probe_translator/{job}.npz",
    log:
        "work/logs/probe_translator/{job}.log",
    priority: 3


use rule any_result as collect_probes with:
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


use rule any_job as translate_slide with:
    """Write a whole translated slide, if the study asks for any."""
    input:
        tissue=study.outputs_of("find_tissue"),
        translators=study.outputs_of("train_translator", "fit_reference"),
    output:
        study.result("results/slides/{job}.tif"),
    log:
        "work/logs/translate_slide/{job}.log",
    wildcard_constraints:
        job=study.unfinished("translate_slide"),
