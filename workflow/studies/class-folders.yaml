# Zhao et al., "RestainNet", Table III: patch classification after each normalisation.
samples: samples.csv
source: H&E
mpp: 0.5
preset: paper
tasks: [classification]

# These normalise the patches to their own training split.
methods:
  - reinhard
  - macenko
  - stst
  - restainnet
# The paper's were trained on MITOS-ATYPIA14. Run the study `mitos`, then name its model folders:
#  - {name: staingan-mitos, model: ../mitos/models/staingan-Hamamatsu-Aperio-seed1-KEY}
#  - {name: restainnet-mitos, model: ../mitos/models/restainnet-Hamamatsu-seed1-KEY}
