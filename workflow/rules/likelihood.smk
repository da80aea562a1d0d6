use rule any_job as score_likelihood with:
    """Measure the bits per dimension of real or translated tiles."""
    input:
        patches=study.outputs_of("cut_patches"),
        translated=study.outputs_of("translate_patches"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        pixelcnn=study.outputs_of("train_pixelcnn"),
    output:
        "work/score_likelihood/{job}.csv",
    log:
        "work/logs/score_likelihood/{job}.log",


use rule any_job as sample_pixelcnn with:
    """Draw tiles from a PixelCNN++."""
    input:
        pixelcnn=study.outputs_of("train_pixelcnn"),
    output:
        "work/sample_pixelcnn/{job}.npy",
    log:
        "work/logs/sample_pixelcnn/{job}.log",


use rule any_result as collect_likelihoods with:
    """Gather the likelihoods."""
    input:
        bits=study.all_outputs_of("score_likelihood", into="collect_likelihoods"),
    output:
        likelihoods=study.result(RESULTS.likelihoods),
    log:
        study.log("collect_likelihoods"),
    benchmark:
        study.benchmark("collect_likelihoods")
