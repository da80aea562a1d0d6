"""`python -m stainshift.networks.encoder_trial FOLDER FACTS` tries an encoder. A fault is one line."""

import sys
from pathlib import Path

import torch

from stainshift.config.patches import EncoderFacts
from stainshift.core.errors import Problem, one_line
from stainshift.networks.encoder import load_encoder

TOKENS = 4


def fault(folder: Path, facts: EncoderFacts) -> str:
    """Return why the encoder would not give the features that it was trained to give, or an empty string."""
    side_px = TOKENS * facts.token_px
    try:
        encoder = load_encoder(folder, facts, torch.device("cpu"))
        if unused := encoder.unused_weights:
            return (
                f"transformers builds it as a {type(encoder.network).__name__}, which leaves {len(unused)} "
                f"of its weights unused, such as {unused[0]}. It needs its own code, which stainshift never "
                "runs, or its config.json belongs to other weights. Choose another encoder."
            )
        encoder(torch.full((1, 3, side_px, side_px), 0.5))
    except Problem as problem:
        return one_line(problem)
    except Exception as error:  # transformers and safetensors raise many kinds.
        return f"It fails with {type(error).__name__}: {one_line(error)}"
    return ""


if __name__ == "__main__":
    sys.exit(fault(Path(sys.argv[1]), EncoderFacts.model_validate_json(sys.argv[2])) or 0)
