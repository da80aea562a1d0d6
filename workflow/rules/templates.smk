# Every other rule inherits from one of these two, and states what it reads and writes.
# The command finds its job in the frozen plan by its output.


rule any_job:
    """The template of the rules that do jobs. A job's resources follow from its class in plan/jobs.py."""
    output:
        "work/any_job/{job}",
    log:
        "work/logs/any_job/{job}.log",
    benchmark:
        "work/benchmarks/{job}.tsv"
    group:
        needs.group
    conda:
        study.environment
    container:
        study.container
    threads: needs.threads
    resources:
        **needs.of_jobs(),
    shell:
        "exec python -P -m stainshift.launch.job {output} {resources.gpu} >{log} 2>&1"


rule any_result:
    """The template of the rules that write files with fixed names under results/."""
    output:
        "work/any_result",
    log:
        "work/logs/any_result.log",
    conda:
        study.environment
    container:
        study.container
    threads: needs.result_threads
    resources:
        **needs.of_results(),
    params:
        first_output=lambda _, output: output[0],
    shell:
        "exec python -P -m stainshift.launch.job {params.first_output} >{log} 2>&1"
