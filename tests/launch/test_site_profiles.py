"""`cluster.yaml` under a profile that is not ours. test_slurm.py runs one on a real Slurm."""

import re

import pytest

from lab import ONE_UNET, command
from schedulers import mock_scheduler
from site_profiles import site_profile


def resources_by_rule(outcome):
    found = re.findall(r"(?ms)^ *rule (\w+):$.*?resources: (.*?)$", outcome.text)
    return {rule: dict(re.findall(r"(\w+)=(.*?)(?:, |$)", line)) for rule, line in found}


def among(resources, wanted):
    return {name: resources.get(name) for name in wanted}


@pytest.mark.study
def test_cluster_yaml_places_each_job_and_the_profile_fills_the_gaps(lab, tmp_path):
    short_training = {"set-resources": {"train_pixelcnn": {"runtime": 2}, "train_unet": {"runtime": 600}}}
    site_profile(tmp_path / "snakemake", {"gpu_model": "v100", "cpus_per_task": 7}, **short_training)
    lab.environment["XDG_CONFIG_HOME"] = str(tmp_path)
    lab.cluster(
        account="lab7", gpu_partition="gpu", gpu_qos="long", cpu_constraint="avx2", gpu_arguments="-x 'n[1-2]'", pixelcnn_gpus=2
    )  # fmt: skip
    rules = resources_by_rule(lab.dry_run("--profile", "site"))
    on_cpu = {"slurm_partition": "cpu", "qos": None, "constraint": "avx2", "gpu": "0", "gpu_model": None}
    on_cpu |= {"slurm_account": "lab7", "slurm_extra": "--nice=5", "cpus_per_task": "1"}
    on_gpu = {"slurm_partition": "gpu", "qos": "long", "constraint": None, "gpu": "1", "gpu_model": "v100"}
    on_gpu |= {"slurm_account": "lab7", "slurm_extra": "--nice=5 -x 'n[1-2]'", "mem_mb_per_cpu": "3000"}
    for rule, wanted in {
        "find_tissue": on_cpu,
        "page": on_cpu,
        "score_mds1": on_gpu,
        "train_pixelcnn": on_gpu | {"gpu": "2", "nodes": "1"},
        "train_unet": on_gpu | {"slurm_extra": "--nice=5 -x 'n[1-2]' --signal=TERM@120"},
    }.items():
        assert among(rules[rule], wanted) == wanted, rule


@pytest.mark.study
def test_the_executor_as_an_option_asks_with_gres_and_keeps_groups_within_the_limit(lab):
    lab.cluster(use_gres=True, gpu_model="a100", max_minutes=20)
    outcome = lab.snakemake("-n", "--executor", "slurm", "--jobs", 5, "--attempt", 3)
    wanted = {"gres": "gpu:a100:1", "gpu": "0", "gpu_model": None, "runtime": "10"}  # Two share a submission.
    assert among(resources_by_rule(outcome)["score_mds1"], wanted) == wanted


@pytest.mark.study
def test_each_setting_that_the_slurm_executor_would_lose_is_refused_before_any_job(
    lab, tmp_path, monkeypatch
):
    mock = mock_scheduler("slurm", tmp_path / "mock", monkeypatch)
    lab.write(**ONE_UNET).cluster(
        setup="module load cuda", cpu_resources="-c {threads}", use_gres=True, gpu_model="a100-80gb",
        cpu_arguments="-M second", gpu_arguments="--comment=x", gpu_qos="long",
    )  # fmt: skip
    options = {"slurm-qos": "short", "set-resources": {"train_unet": {"slurm_extra": "'--nice=1'"}}}
    text = lab.run("--profile", site_profile(tmp_path, {"gres": "gpu:1"}, **options), status=2).text
    named = "`setup`", "`cpu_resources`", "`use_gres`", "`cpu_arguments`", "`gpu_arguments`", "`gpu_qos`"
    assert [
        words for words in (*named, "gres=gpu:1", "train_unet a `slurm_extra`") if words not in text
    ] == []
    assert not (mock / "asked").exists()


@pytest.mark.study
def test_another_executor_refuses_the_keys_that_it_would_ignore(lab):
    lab.write(**ONE_UNET).cluster(gpu_partition="gpu", account="lab7", max_minutes=60)
    options = "--executor", "cluster-generic", "--cluster-generic-submit-cmd", "touch submitted; false"
    assert "sets account, gpu_partition, which" in lab.run(*options, status=2).text
    assert not (lab.folder / "submitted").exists()


@pytest.mark.parametrize(
    ("profile", "remedy"),
    [
        (None, "no profile.yaml (or config.yaml) found"),
        ("jobs: 5", "Add `executor: slurm`"),
        ("executor: flux", "snakemake-executor-plugin-flux"),
        ("cluster: sbatch\njobs: 5", "of Snakemake 7"),
        ("executor: [slurm", "parse config file"),
    ],
)
def test_check_names_a_wrong_profile(lab, tmp_path, profile, remedy):
    lab.cluster(gpu_partition="gpu")
    (tmp_path / "site").mkdir()
    if profile:
        (tmp_path / "site" / "config.yaml").write_text(profile)
    result = command("check", lab.file, "--json", "--profile", tmp_path / "site", status=2)
    assert remedy in result.stderr
