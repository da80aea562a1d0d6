# PBS, LSF or SGE. Name the scheduler, account and queues in cluster.yaml beside your study file.
executor: cluster-generic
config: [place=cluster]
jobs: 100
retries: 2
keep-going: true
rerun-incomplete: true
latency-wait: 60
max-status-checks-per-second: 2
cluster-generic-submit-cmd: >-
  python -P -m stainshift.steps.scheduler submit {threads} {resources.mem_mb} {resources.runtime} {resources.gpu}
cluster-generic-status-cmd: python -P -m stainshift.steps.scheduler status
cluster-generic-cancel-cmd: cancel.sh
