# The tiny job by which `stainshift check --profile` tries a site's own profile.

from stainshift.launch.cluster.profile_check import TinyJob

tiny = TinyJob(workflow)


rule stainshift_check:
    input:
        tiny.no_input,
    output:
        tiny.answer,
    resources:
        **tiny.resources(),
    params:
        command=lambda _: tiny.command,
    shell:
        "{params.command}"
