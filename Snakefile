from snakemake.utils import min_version

from stainshift.report.captions import Captions
from stainshift.launch.rules import Rules
from stainshift.core.result_files import RESULTS

min_version("9.14")

study = Rules(workflow, config)
needs = study.needs


workdir: study.folder


report: "workflow/captions/study.rst"


envvars:
    "STAINSHIFT_PLAN",
    "STAINSHIFT_PLACE",


resource_scopes:
    turn="local",


wildcard_constraints:
    job="[A-Za-z0-9-]+",


rule all:
    input:
        report(str(RESULTS.report), caption="workflow/captions/page.rst", category="Report"),
        study.indexed(RESULTS.tables, "md", "Tables"),
        study.indexed(RESULTS.figures, study.plan.study.report.formats[0], "Figures"),
        study.targets(),
    localrule: True
    params:
        tables=Captions(RESULTS.tables),
        figures=Captions(RESULTS.figures),


include: "workflow/rules/templates.smk"
include: "workflow/rules/patches.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/translate.smk"
include: "workflow/rules/score.smk"
include: "workflow/rules/pretrained.smk"
include: "workflow/rules/likelihood.smk"
include: "workflow/rules/tasks.smk"
include: "workflow/rules/report.smk"


onstart:
    study.refuse_long_run()
    study.claim_folder()


onsuccess:
    study.finish()
