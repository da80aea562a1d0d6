# Synthetic slides from the demo's phantom, and a tiny encoder with random weights.
samples: samples.tsv
source: PAS
mpp: 3
preset: smoke
classes: {Glomerulus: [Glomerulus], Tubule: [Tubule]}
folds: 2
methods: [cyclegan-residual]
segmenters: [{name: dino, encoder: encoder, stains: [PAS]}]
unet: {steps_per_epoch: 60, learning_rate: 0.01}
pixelcnn: {stains: [PAS]}
adaptation: {recipes: []}
whole_slides: {samples: [phantom-test1-IHC], segment: unet, through: cyclegan-residual, methods: [cyclegan-residual]}
report: {formats: [png], dpi: 72}
