rule encode_windows:
    """Cut a pretrained segmenter's training windows, and pass them through its encoder."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
    output:
        "work/encode/{job}.npy",
    log:
        "work/logs/encode_windows/{job}.log",
    benchmark:
        "work/benchmarks/encode_windows/{job}.tsv"
    priority: 3
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule train_segmenter:
    """Train the head of a pretrained segmenter."""
    input:
        windows=study.outputs_of("encode_windows"),
    output:
        "work/train/{job}.done",
    log:
        "work/logs/train_segmenter/{job}.log",
    benchmark:
        "work/benchmarks/train_segmenter/{job}.tsv"
    wildcard_constraints:
        job=study.unfinished("train_segmenter"),
    priority: 3
    conda:
        study.environment
    threads: needs.threads("train")
    resources:
        **needs.resources("train"),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule outline_fields:
    """Let the pretrained segmenter outline real fields, in place of labels."""
    input:
        tissue=study.outputs_of("find_tissue"),
        pretrained=study.outputs_of("train_segmenter"),
    output:
        "work/fields/{job}.npz",
    log:
        "work/logs/outline_fields/{job}.log",
    benchmark:
        "work/benchmarks/outline_fields/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule translate_fields:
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
    benchmark:
        "work/benchmarks/translate_fields/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("infer")
    resources:
        **needs.resources("infer", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} {resources.gpu} >{log} 2>&1"


rule score_fields:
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
    benchmark:
        "work/benchmarks/score_fields/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    threads: needs.threads("slides")
    resources:
        **needs.resources("slides", short=True),
    shell:
        "exec python -P -m stainshift.launch.job {wildcards.job} >{log} 2>&1"
