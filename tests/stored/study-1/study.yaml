# Synthetic slides from the demo's phantom.
samples: samples.tsv
source: PAS
mpp: 3
preset: smoke
methods: [cyclegan-instance, stainnet]
unet: {steps_per_epoch: 60, learning_rate: 0.01}
pixelcnn: {stains: [PAS]}
adaptation: {recipes: [both]}
