# The demo study. It draws synthetic kidney slides into phantom/, and tests whether translation lets a
# segmenter of PAS find the glomeruli in two other stains.
samples: phantom/samples.tsv
source: PAS
mpp: 3.0
preset: cpu
phantom: {seed: 0}
methods: [cyclegan-residual, reinhard]
report: {structure: glomeruli}

# Smaller and shorter than the preset's trainings, so that the study takes under ten minutes of one core.
unet: {seeds: 1, patch_px: 64, levels: 4, epochs: 4, steps_per_epoch: 80}
cyclegan-residual: {patch_px: 32, width: 8, blocks: 2, patches: 500, epochs: 7, learning_rate: 1e-3, snapshot_epochs: 4}
pixelcnn: {stains: [PAS], patches: 400, epochs: 2}
evaluation: {patch_px: 64, patches: 24, reconstructed_patches: 24}
