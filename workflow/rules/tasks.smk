use rule any_job as register_pairs with:
    """Register two scans of the same tissue, and cut their common patches."""
    input:
        tissue=study.outputs_of("find_tissue"),
    output:
        "work/register_pairs/{job}.npy",
    log:
        "work/logs/register_pairs/{job}.log",
    priority: 3


use rule any_job as compare_pairs with:
    """Measure how close a translation comes to the other scan."""
    input:
        pairs=study.outputs_of("register_pairs"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
    output:
        "work/compare_pairs/{job}.npz",
    log:
        "work/logs/compare_pairs/{job}.log",


use rule any_job as vary_dyes with:
    """Multiply RestainNet's dye inputs, and measure the change in its output."""
    input:
        patches=study.outputs_of("cut_patches"),
        translators=study.outputs_of("train_translator"),
    output:
        "work/vary_dyes/{job}.npz",
    log:
        "work/logs/vary_dyes/{job}.log",


use rule any_job as classify_patches with:
    """Classify held-out patches with one method's classifiers."""
    input:
        patches=study.outputs_of("cut_patches"),
        translated=study.outputs_of("translate_patches"),
        classifiers=study.outputs_of("train_classifier"),
    output:
        "work/classify_patches/{job}.csv",
    log:
        "work/logs/classify_patches/{job}.log",


use rule any_result as collect_tasks with:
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
