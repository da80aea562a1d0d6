# The tiny job by which `stainshift check --profile` tries a site's own profile.

from stainshift.launch.cluster.profile_check import TinyJob

tiny = TinyJob(workflow)


rule stainshift_check:
    input:
        tiny.no_input,
    output:
        tiny.answer,
    params:
        command=lambda _: tiny.command,
    resources:
        **tiny.resources(),
    shell:
        "{params.command}"
