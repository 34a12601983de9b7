"""Ships the output of self_training.py as a demo, with the states that let it open with no model.

python -m collapsescope.demo_data.pack_self_training OUT.csv
"""

import gzip
import sys
from pathlib import Path

from collapsescope.app.pipeline import Inputs, audit
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.texts.embedder import Embedder

if __name__ == "__main__":
    demo = Path(__file__).with_name("distilgpt2_self_training.csv.gz")
    demo.write_bytes(gzip.compress(Path(sys.argv[1]).read_bytes(), mtime=0))
    inputs = Inputs((Source.from_path(demo),))
    measured = audit(inputs, Recipe(), Embedder(use_cache=False)).measured
    assert measured.text is not None
    demo.with_name("distilgpt2_self_training.states.npz").write_bytes(measured.text.rule.to_bytes())
