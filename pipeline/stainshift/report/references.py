"""The publications that the methods text may cite."""

from typing import NamedTuple

from stainshift.core.result_files import BIBLIOGRAPHY_START


class Reference(NamedTuple):
    authors: str
    """As BibTeX lists them."""
    year: int
    title: str
    venue: str
    is_journal: bool = False
    pages: str = ""
    volume: str = ""

    @property
    def cited(self) -> str:
        """Such as `Zhu et al. 2017`."""
        names = [author.partition(",")[0] for author in self.authors.split(" and ")]
        named = " and ".join(names) if len(names) < 3 else f"{names[0]} et al."
        return f"{named} {self.year}"

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.venue, self.volume, self.pages.replace("--", "–")]))
        return f"{self.cited}. {self.title}{'' if self.title.endswith('?') else '.'} {place}."

    def bibtex(self, key: str) -> str:
        fields = {
            "author": self.authors,
            "title": f"{{{self.title}}}",  # Keeps its capitals.
            "journal" if self.is_journal else "booktitle": self.venue,
            "volume": self.volume,
            "pages": self.pages,
            "year": self.year,
        }
        lines = [f"  {name} = {{{value}}},\n" for name, value in fields.items() if value]
        return (
            f"@{'article' if self.is_journal else 'inproceedings'}{{{key}{self.year},\n{''.join(lines)}}}\n"
        )


ISBI = "IEEE International Symposium on Biomedical Imaging"
TMI = "IEEE Transactions on Medical Imaging"
REFERENCES = {
    "seeing-believing": Reference(
        "Vasiljević, J. and Nisar, Z. and Feuerhake, F. and Wemmert, C. and Lampert, T.",
        2022,
        "CycleGAN for virtual stain transfer: is seeing really believing?",
        "Artificial Intelligence in Medicine",
        is_journal=True,
        volume="133",
        pages="102420",
    ),
    "mds1": Reference(
        "Gadermayr, M. and Gupta, L. and Appel, V. and Boor, P. and Klinkhammer, B. M. and Merhof, D.",
        2019,
        "Generative adversarial networks for facilitating stain-independent supervised and unsupervised "
        "segmentation: a study on kidney histology",
        TMI,
        is_journal=True,
        volume="38",
        pages="2293--2302",
    ),
    "unet": Reference(
        "Ronneberger, O. and Fischer, P. and Brox, T.",
        2015,
        "U-Net: convolutional networks for biomedical image segmentation",
        "Medical Image Computing and Computer-Assisted Intervention",
        pages="234--241",
    ),
    "dinov2": Reference(
        "Oquab, M. and Darcet, T. and Moutakanni, T. and others",
        2024,
        "DINOv2: learning robust visual features without supervision",
        "Transactions on Machine Learning Research",
        is_journal=True,
    ),
    "cyclegan": Reference(
        "Zhu, J.-Y. and Park, T. and Isola, P. and Efros, A. A.",
        2017,
        "Unpaired image-to-image translation using cycle-consistent adversarial networks",
        "IEEE International Conference on Computer Vision",
    ),
    "cyclegan-residual": Reference(
        "de Bel, T. and Bokhorst, J.-M. and van der Laak, J. and Litjens, G.",
        2021,
        "Residual CycleGAN for robust domain transformation of histopathological tissue slides",
        "Medical Image Analysis",
        is_journal=True,
        volume="70",
        pages="102004",
    ),
    "cut": Reference(
        "Park, T. and Efros, A. A. and Zhang, R. and Zhu, J.-Y.",
        2020,
        "Contrastive learning for unpaired image-to-image translation",
        "European Conference on Computer Vision",
        pages="319--345",
    ),
    "staingan": Reference(
        "Shaban, M. T. and Baur, C. and Navab, N. and Albarqouni, S.",
        2019,
        "StainGAN: stain style transfer for digital histological images",
        ISBI,
        pages="953--956",
    ),
    "stainnet": Reference(
        "Kang, H. and Luo, D. and Feng, W. and others",
        2021,
        "StainNet: a fast and robust stain normalization network",
        "Frontiers in Medicine",
        is_journal=True,
        volume="8",
        pages="746307",
    ),
    "restainnet": Reference(
        "Zhao, B. and Han, C. and Pan, X. and others",
        2022,
        "RestainNet: a self-supervised digital re-stainer for stain normalization",
        "Computers and Electrical Engineering",
        is_journal=True,
        volume="103",
        pages="108304",
    ),
    "stst": Reference(
        "Salehi, P. and Chalechale, A.",
        2020,
        "Pix2Pix-based stain-to-stain translation: a solution for robust stain normalization in "
        "histopathology images analysis",
        "International Conference on Machine Vision and Image Processing",
    ),
    "reinhard": Reference(
        "Reinhard, E. and Ashikhmin, M. and Gooch, B. and Shirley, P.",
        2001,
        "Color transfer between images",
        "IEEE Computer Graphics and Applications",
        is_journal=True,
        volume="21",
        pages="34--41",
    ),
    "macenko": Reference(
        "Macenko, M. and Niethammer, M. and Marron, J. S. and others",
        2009,
        "A method for normalizing histology slides for quantitative analysis",
        ISBI,
        pages="1107--1110",
    ),
    "vahadane": Reference(
        "Vahadane, A. and Peng, T. and Sethi, A. and others",
        2016,
        "Structure-preserving color normalization and sparse stain separation for histological images",
        TMI,
        is_journal=True,
        volume="35",
        pages="1962--1971",
    ),
    "pixelcnn": Reference(
        "Salimans, T. and Karpathy, A. and Chen, X. and Kingma, D. P.",
        2017,
        "PixelCNN++: improving the PixelCNN with discretized logistic mixture likelihood and other "
        "modifications",
        "International Conference on Learning Representations",
    ),
    "resnet": Reference(
        "He, K. and Zhang, X. and Ren, S. and Sun, J.",
        2016,
        "Deep residual learning for image recognition",
        "IEEE Conference on Computer Vision and Pattern Recognition",
        pages="770--778",
    ),
    "snakemake": Reference(
        "Mölder, F. and Jablonski, K. P. and Letcher, B. and others",
        2021,
        "Sustainable data analysis with Snakemake",
        "F1000Research",
        is_journal=True,
        volume="10",
        pages="33",
    ),
}
"""A method's is under its kind."""


def cite(*keys: str) -> str:
    """In brackets, after a space. Empty if none of them has a reference."""
    cited = [REFERENCES[key].cited for key in keys if key in REFERENCES]
    return f" ({'; '.join(cited)})" if cited else ""


def cited_in(text: str) -> dict[str, Reference]:
    """In the order of their first authors."""
    cited = (item for item in REFERENCES.items() if item[1].cited in text)
    return dict(sorted(cited, key=lambda item: item[1].cited.lower()))


def bibtex(text: str) -> str:
    return "\n".join([f"{BIBLIOGRAPHY_START}\n", *(own.bibtex(key) for key, own in cited_in(text).items())])
