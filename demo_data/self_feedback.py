"""Records the playground's language-model run: python -m collapsescope.demo_data.self_feedback"""

import json
from pathlib import Path

from collapsescope.app.models import self_feedback
from collapsescope.app.read.source import no_progress

if __name__ == "__main__":
    record = json.dumps(self_feedback.run(0, no_progress), indent=1)
    Path(__file__).with_name("smollm2_self_feedback.json").write_text(
        record + "\n", encoding="utf-8"
    )
