# Zhao et al., "RestainNet", Table II: gland segmentation on GlaS after each normalisation.
samples: samples.csv
source: GlaS
mpp: 0.62
preset: paper
tasks: [segmentation]

# The masks number the glands.
mask_values: objects

# These normalise GlaS to its own training split.
methods:
  - reinhard
  - macenko
  - vahadane
  - stst
  - restainnet
# The paper's were trained on MITOS-ATYPIA14. Run the study `mitos`, then name its model folders:
#  - {name: staingan-mitos, model: ../mitos/models/staingan-Hamamatsu-Aperio-seed1-KEY}
#  - {name: stst-mitos, model: ../mitos/models/stst-Hamamatsu-seed1-KEY}
#  - {name: restainnet-mitos, model: ../mitos/models/restainnet-Hamamatsu-seed1-KEY}
