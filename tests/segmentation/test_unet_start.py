"""The last filters' signals are never negative, so a class needs one that raises it above all the others."""

import pytest
import torch

from stainshift.networks.unet import UNet
from stainshift.selftest.sizes import settings_for
from stainshift.training.stand_ins import stand_in_recipe


def filters_by_class(unet):
    """How many lead for each class by more than a short training takes away."""
    first, second = unet.head.weight.flatten(1).topk(2, dim=0).values
    leaders = unet.head.weight.flatten(1).argmax(dim=0)[first - second > 0.75]
    return leaders.bincount(minlength=unet.head.out_channels).tolist()


@pytest.mark.parametrize("kind", ["unet", "segmentation"])
def test_the_narrow_unets_of_preset_cpu_start_with_filters_for_the_objects(kind):
    settings = settings_for(kind, "cpu")
    even, random = (
        stand_in_recipe(each, torch.device("cpu")).product().unet
        for each in (settings, settings.model_copy(update={"even_start": False}))
    )
    assert filters_by_class(even) == [4, 4]
    assert filters_by_class(random) == [0, 0]


def test_each_of_several_classes_gets_filters():
    unet = UNet(outputs=3, levels=2, width=8, padded=True, batch_norm=True)
    unet.deal_out_filters()
    assert filters_by_class(unet) == [3, 3, 2]
