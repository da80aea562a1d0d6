# Account, partitions and GPU model go into cluster.yaml beside your study file.
executor: slurm
config: [place=cluster]
jobs: 100
retries: 2
keep-going: true
rerun-incomplete: true
latency-wait: 60
# With sacct, the executor waits for ever on a cluster without accounting, and on a job cancelled by hand.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
