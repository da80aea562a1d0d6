# The demo study. It draws synthetic kidney slides into phantom/ and takes them through every stage.
samples: phantom/samples.tsv
source: PAS
mpp: 3.0
preset: cpu

phantom:
  seed: 0
  second_scanner: true

tasks: [mds1, paired]
targets:
  IHC:
  Sirius Red:
  PAS scanner B: {intra_stain: true, methods: [restainnet, reinhard, macenko, vahadane]}

# Shorter than the preset's trainings, so that the study fits into ten minutes on two cores.
methods: [cyclegan-residual-half, cyclegan-residual, restainnet]
unet: {seeds: 1, patch_px: 64, levels: 4, epochs: 4, steps_per_epoch: 80}
cyclegan-residual: {patch_px: 32, width: 8, blocks: 2, patches: 500, epochs: 4, learning_rate: 1e-3}
restainnet: {patch_px: 32, patches: 400, epochs: 6}
pixelcnn: {patches: 400, epochs: 3}
evaluation: {patch_px: 64, patches: 48}
