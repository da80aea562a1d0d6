# What your site requires goes into cluster.yaml beside your study file.
executor: cluster-generic
config: [place=cluster]
jobs: 100
retries: 2
keep-going: true
rerun-incomplete: true
latency-wait: 60
cluster-generic-submit-cmd: python -P -m stainshift.launch.cluster.submit slurm
cluster-generic-status-cmd: python -P -m stainshift.launch.cluster.submissions status
cluster-generic-cancel-cmd: cancel.sh
cluster-generic-cancel-nargs: 1000
