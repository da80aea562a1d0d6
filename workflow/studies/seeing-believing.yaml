# Vasiljević et al. 2022, "CycleGAN for virtual stain transfer: is seeing really believing?"
# Spell the stains in the sheet as they are here. The paper has four training, two validation and four test
# patients per stain. Of AIDPATH's SESCAM slides, 1 and 7 have the split `adapt`, and 3 has `test`.
samples: samples.csv
source: PAS
mpp: 0.506
preset: paper

targets:
  Jones H&E:
  Sirius Red:
  CD68:
  CD34:
  AIDPATH: {intra_stain: true}

methods:
  - cyclegan-instance
  - cyclegan-batch
  - cyclegan-layer
  - cyclegan-group8
  - cyclegan-group16
  - cyclegan-group32
  - cyclegan-none

# Figures 10 and 11.
stability:
  targets: [CD68, CD34]
  methods: [cyclegan-instance, cyclegan-group16, cyclegan-none]

# The paper trains only plain U-Nets.
adaptation: {recipes: []}

tissue: {rule: mean}

report: {published: true}
