"""The MDS1 scores as a figure."""

from collections.abc import Iterator

from stainshift.report.results import Results
from stainshift.report.style import Drawing, grid, legend_below, method_colours, wrapped
from stainshift.scoring.f1 import pooled


def draw_mds1(results: Results) -> Iterator[Drawing]:
    runs = pooled(results.scores)
    runs = runs[runs["split"] == "test"]
    crossed = runs[runs["image_stain"] != runs["model_stain"]]
    if crossed.empty:
        return
    methods, colours = results.methods, method_colours(results)
    size_in = 2.9 if len(results.targets) < 3 else 2, 0.7 + 0.2 * len(methods)
    figure, panels = grid(2, len(results.targets), size_in, sharey=True)
    for column, target in enumerate(results.targets):
        for row, (image_stain, model_stain) in enumerate(
            [(target, results.source), (results.source, target)]
        ):
            axes, images = panels[row, column], runs[runs["image_stain"] == image_stain]
            own = images[images["model_stain"] == model_stain]
            for position, method in enumerate(methods):
                f1 = own.loc[own["method"] == method, "f1"]
                axes.barh(position, f1.mean(), height=0.65, color=colours[method], alpha=0.45)
                axes.plot(f1, [position] * len(f1), "o", ms=3, color=colours[method], clip_on=False)
            baseline = images.loc[images["model_stain"] == image_stain, "f1"]
            if len(baseline) and not own.empty:
                label = "baseline: the images' own U-Nets"
                axes.axvline(baseline.mean(), color="black", ls="--", lw=1, label=label, gid="legend")
            if own.empty:
                axes.text(0.5, 0.5, "not scored", ha="center", transform=axes.transAxes)
            axes.set(title=wrapped(f"{image_stain} → {model_stain}", 30), xlabel="Test F1", xlim=(0, 1))
            axes.set(ylim=(len(methods) - 0.4, -0.6))
            axes.set_yticks(range(len(methods)), methods)
    legend_below(figure)
    caption = (
        "MDS1 in both directions. A dot is one translator seed with one U-Net seed; a bar is their mean."
    )
    yield Drawing("mds1", "mds1", caption, figure)
