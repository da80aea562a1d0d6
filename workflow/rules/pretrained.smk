use rule any_job as cut_windows with:
    """Cut a tuned segmenter's training windows at its own resolution."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
    output:
        "work/cut_windows/{job}.npy",
    log:
        "work/logs/cut_windows/{job}.log",
    priority: 4


use rule any_job as encode_windows with:
    """Cut a frozen segmenter's training windows, and pass them through its encoder."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
    output:
        "work/encode_windows/{job}.npy",
    log:
        "work/logs/encode_windows/{job}.log",
    priority: 3


use rule any_job as train_segmenter with:
    """Train a pretrained segmenter."""
    input:
        windows=study.outputs_of("cut_windows", "encode_windows"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_segmenter/{job}.log",
    wildcard_constraints:
        job=study.unfinished("train_segmenter"),
    priority: 3


use rule any_job as outline_fields with:
    """Let the pretrained segmenter outline real fields, in place of labels."""
    input:
        tissue=study.outputs_of("find_tissue"),
        pretrained=study.outputs_of("train_segmenter"),
    output:
        "work/outline_fields/{job}.npz",
    log:
        "work/logs/outline_fields/{job}.log",


use rule any_job as translate_fields with:
    """Hold a method's translations of those fields against those outlines, and against real fields."""
    input:
        tissue=study.outputs_of("find_tissue"),
        fields=study.outputs_of("outline_fields"),
        translators=study.outputs_of("train_translator", "fit_reference"),
        fits=study.outputs_of("fit_slides"),
        unets=study.outputs_of("train_unet"),
        pretrained=study.outputs_of("train_segmenter"),
    output:
        "work/translate_fields/{job}.npz",
    log:
        "work/logs/translate_fields/{job}.log",


use rule any_job as score_fields with:
    """Hold the same translations against true labels, where the fields have any."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
        fields=study.outputs_of("outline_fields"),
        predictions=study.outputs_of("translate_fields"),
    output:
        "work/score_fields/{job}.json",
    log:
        "work/logs/score_fields/{job}.log",
