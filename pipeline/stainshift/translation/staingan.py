"""StainGAN (Shaban et al. 2019): CycleGAN with a classification loss in place of least squares."""

from stainshift.networks.gan import log_loss
from stainshift.translation import cyclegan

load = cyclegan.load


class Training(cyclegan.Training):
    judging = staticmethod(log_loss)
