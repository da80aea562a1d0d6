# Synthetic slides from the demo's phantom.
samples: samples.tsv
source: PAS
mpp: 3
preset: smoke
tasks: [paired, segmentation, classification]
methods: [reinhard, restainnet]
report: {formats: [png], dpi: 72}
