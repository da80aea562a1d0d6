# One machine with GPUs. Large trainings get one of their own, and small jobs share one.
config: [place=workstation]
cores: all
keep-going: true
rerun-incomplete: true
