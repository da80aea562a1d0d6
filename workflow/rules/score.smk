use rule any_job as score_mds1 with:
    """Count true and false pixels and objects for one translator and every U-Net seed."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
        segmenters=study.outputs_of("train_unet", "train_segmenter"),
    output:
        "work/score_mds1/{job}.csv",
    log:
        "work/logs/score_mds1/{job}.log",
    priority: 2


use rule any_job as segment_slide with:
    """Outline the objects on a whole slide, if the study asks for that."""
    input:
        tissue=study.outputs_of("find_tissue"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        segmenters=study.outputs_of("train_unet", "train_segmenter"),
    output:
        study.result("results/outlines/{job}.geojson"),
    log:
        "work/logs/segment_slide/{job}.log",
    wildcard_constraints:
        job=study.unfinished("segment_slide"),


use rule any_result as collect_scores with:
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


use rule any_job as appraise_translators with:
    """Score a method's seeds and snapshots without the target's labels."""
    input:
        patches=study.outputs_of("cut_patches"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
        unets=study.outputs_of("train_unet"),
        pixelcnn=study.outputs_of("train_pixelcnn"),
    output:
        "work/appraise_translators/{job}.json",
    log:
        "work/logs/appraise_translators/{job}.log",
