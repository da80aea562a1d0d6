# Zhao et al., "RestainNet", Table I: MITOS-ATYPIA14 at 20×, from the Aperio scanner to the Hamamatsu.
samples: samples.csv
source: Hamamatsu
mpp: 0.491
preset: paper
tasks: [paired]

methods: [stst, reinhard, macenko, vahadane, staingan, restainnet-no-staining-loss, restainnet]
