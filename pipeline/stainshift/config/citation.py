"""A publication that the report's methods text can cite."""

from typing import NamedTuple


class Citation(NamedTuple):
    key: str
    """Its key in BibTeX is this, followed by the year."""
    authors: str
    """The authors as BibTeX lists them: `Zhu, J.-Y. and Park, T. and others`."""
    year: int
    title: str
    venue: str
    is_journal: bool = False
    pages: str = ""
    volume: str = ""

    @property
    def short(self) -> str:
        """The form for running text, such as `Zhu et al. 2017`."""
        names = [author.partition(",")[0] for author in self.authors.split(" and ")]
        named = " and ".join(names) if len(names) < 3 else f"{names[0]} et al."
        return f"{named} {self.year}"

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.venue, self.volume, self.pages.replace("--", "–")]))
        return f"{self.short}. {self.title}{'' if self.title.endswith('?') else '.'} {place}."

    def bibtex(self) -> str:
        fields = {
            "author": self.authors,
            "title": f"{{{self.title}}}",  # Keeps its capitals.
            "journal" if self.is_journal else "booktitle": self.venue,
            "volume": self.volume,
            "pages": self.pages,
            "year": self.year,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{'article' if self.is_journal else 'inproceedings'}{{{self.key}{self.year},\n{lines}}}\n"
