"""The publications that the methods text cites. The settings of a method or segmenter carry its own."""

from stainshift.config.citation import Citation
from stainshift.core.result_files import BIBLIOGRAPHY_START

SEEING_BELIEVING = Citation(
    "seeing-believing",
    "Vasiljević, J. and Nisar, Z. and Feuerhake, F. and Wemmert, C. and Lampert, T.",
    2022,
    "CycleGAN for virtual stain transfer: is seeing really believing?",
    "Artificial Intelligence in Medicine",
    is_journal=True,
    volume="133",
    pages="102420",
)
MDS1 = Citation(
    "mds1",
    "Gadermayr, M. and Gupta, L. and Appel, V. and Boor, P. and Klinkhammer, B. M. and Merhof, D.",
    2019,
    "Generative adversarial networks for facilitating stain-independent supervised and unsupervised "
    "segmentation: a study on kidney histology",
    "IEEE Transactions on Medical Imaging",
    is_journal=True,
    volume="38",
    pages="2293--2302",
)
UNET = Citation(
    "unet",
    "Ronneberger, O. and Fischer, P. and Brox, T.",
    2015,
    "U-Net: convolutional networks for biomedical image segmentation",
    "Medical Image Computing and Computer-Assisted Intervention",
    pages="234--241",
)
PIXELCNN = Citation(
    "pixelcnn",
    "Salimans, T. and Karpathy, A. and Chen, X. and Kingma, D. P.",
    2017,
    "PixelCNN++: improving the PixelCNN with discretized logistic mixture likelihood and other modifications",
    "International Conference on Learning Representations",
)
RESNET = Citation(
    "resnet",
    "He, K. and Zhang, X. and Ren, S. and Sun, J.",
    2016,
    "Deep residual learning for image recognition",
    "IEEE Conference on Computer Vision and Pattern Recognition",
    pages="770--778",
)
SNAKEMAKE = Citation(
    "snakemake",
    "Mölder, F. and Jablonski, K. P. and Letcher, B. and others",
    2021,
    "Sustainable data analysis with Snakemake",
    "F1000Research",
    is_journal=True,
    volume="10",
    pages="33",
)


class Bibliography:
    """The publications that a text has cited so far."""

    def __init__(self) -> None:
        self._cited: set[Citation] = set()

    def cite(self, *citations: Citation | None) -> str:
        """Note these as cited, and return them in brackets after a space, or nothing if there are none."""
        known = [citation for citation in citations if citation]
        self._cited.update(known)
        return f" ({'; '.join(citation.short for citation in known)})" if known else ""

    @property
    def entries(self) -> list[Citation]:
        """The cited publications, in the order of their first authors."""
        return sorted(self._cited, key=lambda citation: (citation.short.lower(), citation.key))

    def bibtex(self) -> str:
        return "\n".join([f"{BIBLIOGRAPHY_START}\n", *(citation.bibtex() for citation in self.entries)])
