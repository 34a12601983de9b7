"""What each run is called, where they come from several files."""

from collections import Counter, defaultdict

from collapsescope.app.read.dataset import UNNAMED_RUN, LabelledRun

from .batches import Counted
from .tally import Tally

LONGEST_SETTING = 60


def shown_names(files: list[Counted], runs: list[list[LabelledRun]]) -> list[str]:
    """They are told apart by their files' names, then by a setting, and then by a number."""
    seen: Counter[str] = Counter()
    shown: dict[str, None] = {}
    for (source, _), stem, found in zip(files, _stems(files), runs, strict=True):
        for run in found:
            name = run.name or (UNNAMED_RUN if len(found) == 1 else "(blank)")
            if (len(files) > 1 or source.run) and (not run.name or name in seen):
                name = f"{stem}/{run.name}" if run.name else stem
            seen[name] += 1
            distinct = name if seen[name] == 1 else f"{name} ({seen[name]})"
            while distinct in shown:
                distinct += "'"
            shown[distinct] = None
    return list(shown)


def _stems(files: list[Counted]) -> list[str]:
    """A browser sends no folders, so every upload may be a progress.csv."""
    stems = [source.stem for source, _ in files]
    namesakes = defaultdict(list)
    for at, stem in enumerate(stems):
        namesakes[stem].append(at)
    for stem, places in namesakes.items():
        if len(places) > 1:
            for at, told in zip(places, _differences([files[at][1] for at in places]), strict=True):
                stems[at] = f"{stem} {told}".rstrip()
    return stems


def _differences(tallies: list[Tally]) -> list[str]:
    """By the unused column that holds one value in each file, and tells most of them apart."""
    settings = [
        {
            each.name: each.distinct[0]
            for each in tally.roles.columns.free[:50]
            # A setting is in every row, unlike a measurement that was logged once.
            if len(each.distinct) == 1 and all(each.cells) and len(each.cells) > 1
        }
        for tally in tallies
    ]
    shared = [name for name in settings[0] if all(name in each for each in settings)]
    options = [[f"{name}={each[name]}"[:LONGEST_SETTING] for each in settings] for name in shared]
    return max([[""] * len(tallies), *options], key=lambda told: len(set(told)))
