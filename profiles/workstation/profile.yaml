# One machine with GPUs. Each job that trains or infers gets a card of its own.
config: [place=workstation]
cores: all
keep-going: true
rerun-incomplete: true
