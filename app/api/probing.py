"""`collapsescope.probe`: the same prompts put to each version of a model."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.resources import files as packaged
from pathlib import Path

from collapsescope.app import files
from collapsescope.app.errors import InputError, check_format, counted, listing, quote
from collapsescope.app.models import hub, sampling
from collapsescope.app.models.sampling import Question, Reply, Server
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.columns import Columns
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import peek
from collapsescope.app.read.run_folders import checkpoints
from collapsescope.app.read.source import Progress, Source, naming, no_progress
from collapsescope.app.read.tables.answers import PROMPT_NAMES
from collapsescope.app.read.tables.text import TextStream
from collapsescope.app.tables import to_csv

from .arguments import PathLike, as_list, naming_arguments, output_path, path_of

FORMAT = 1
MAX_ANSWERS = 1_000_000


@dataclass(frozen=True)
class ProbeResult:
    """What was sampled.

    out: the file for `audit`, with a row for each answer.
    steps: the versions' names in it, in order.
    answers: how many it holds.
    missing: how many were wanted beside those. The same call asks for them again.
    failures: how many requests failed for each reason.
    """

    out: Path
    steps: list[str]
    answers: int
    missing: int
    failures: dict[str, int]

    def __fspath__(self) -> str:
        return str(self.out)


@naming_arguments()
def probe(
    *models: PathLike | Sequence[PathLike],
    out: PathLike,
    prompts: PathLike | Sequence[str] | None = None,
    samples: int = 5,
    max_tokens: int = 128,
    seed: int = 0,
    endpoint: str | None = None,
    jobs: int = 4,
    timeout: float = 120,
    progress: Progress = no_progress,
) -> ProbeResult:
    """Sample answers to fixed prompts from each version, oldest first, into a CSV file.

    models: Hugging Face names or folders, or a run's folder of checkpoints; with `endpoint`, names
        that the server knows. Its key is read from OPENAI_API_KEY.
    prompts: a list; a .txt file with one a line; or a table with a column of them. By default, 40
        that leave room for varied answers.
    samples, max_tokens: the answers to each prompt, and the longest.
    jobs, timeout: for a server, the requests at once, and the seconds for each.

    Each answer is saved beside `out` as it comes, and never asked for again. Raises InputError.
    """
    numbers = {"samples": samples, "max-tokens": max_tokens, "jobs": jobs, "timeout": timeout}
    for flag, number in numbers.items():
        if not number > 0:
            raise InputError(f"--{flag} must be above 0, not {number}.")
    if endpoint is not None and not re.match(r"https?://[^/\s]", endpoint):
        raise InputError("--endpoint must be an address such as http://localhost:8000/v1.")
    server = Server(endpoint, jobs, timeout) if endpoint else None
    given = [name for model in models for name in as_list(model)]
    versions = _versions(list(map(os.fspath, given)), local=server is None)
    texts, sources = _prompts(prompts)
    wanted = len(versions) * len(texts) * samples
    if wanted > MAX_ANSWERS:
        raise InputError(
            f"That is {wanted:,} answers, and the limit is {MAX_ANSWERS:,}. Lower --samples."
        )
    path = output_path(out, sources)
    questions = [
        Question(text, int(_digest(seed, text, sample)[:7], 16))
        for sample in range(samples)
        for text in texts
    ]

    rows: list[tuple[str, str, str]] = []
    failures = Counter[str]()
    with _Journal(path) as journal:
        for place, (step, model) in enumerate(versions.items()):
            # A checkpoint that was saved again under the same name is another model.
            revision = hub.locate(model, []).revision if not server and Path(model).is_dir() else ""
            version = _digest(model, revision, endpoint, max_tokens)
            unasked = [asked for asked in questions if journal.answer(version, asked) is None]
            done = (place + 1) * len(questions) - len(unasked)
            ask = server.ask if server else sampling.ask_local
            for replies in ask(model, unasked, max_tokens) if unasked else ():
                journal.add(version, [reply for reply in replies if not reply.failure])
                failures.update(reply.failure for reply in replies if reply.failure)
                done += len(replies)
                progress(done / wanted, f"Sampling {step}: {done:,} of {wanted:,} answers in all")
            answers = ((asked.prompt, journal.answer(version, asked)) for asked in questions)
            rows += [(step, prompt, text) for prompt, text in answers if text is not None]
        if not rows:
            raise InputError(f"No request was answered ({reasons(failures)}). Check --endpoint.")
        steps, prompts_asked, answers_given = zip(*rows, strict=True)
        files.write(path, to_csv({"step": steps, "prompt": prompts_asked, "text": answers_given}))
    return ProbeResult(path, list(versions), len(rows), wanted - len(rows), dict(failures))


def reasons(failures: dict[str, int]) -> str:
    return "; ".join(
        f"{reason}: {counted(number, 'request')}" for reason, number in failures.items()
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _versions(given: list[str], *, local: bool) -> dict[str, str]:
    """Each model by its step's name: a checkpoint's number, or else the end of its own name."""
    if not given:
        raise InputError("Name the models to sample from, oldest first.")
    found: list[tuple[str, str]] = []
    for name in given:
        folder = Path(name).expanduser()
        if not (local and folder.is_dir()):
            found.append((name.rpartition("/")[2], name))
        elif by_step := _checkpoints(folder.resolve()):
            prefix = "" if len(given) == 1 else f"{folder.resolve().name} at "
            found += [(f"{prefix}{step}", str(path)) for step, path in by_step.items()]
        else:
            found.append((folder.resolve().name, str(folder.resolve())))
    twice = [model for model, times in Counter(model for _, model in found).items() if times > 1]
    if twice:
        raise InputError(f"{quote(twice[0], 200)} is named twice. Name each version once.")
    steps = [step for step, _ in found]
    # Whole numbers are read as a run's steps, and put in their own order.
    would_move = all(map(str.isdecimal, steps)) and steps != sorted(steps, key=int)
    unclear = {step for step in steps if would_move or steps.count(step) > 1}
    return {
        "/".join(Path(model).parts[-2:]) + f" ({place})" if step in unclear else step: model
        for place, (step, model) in enumerate(found, 1)
    }


def _checkpoints(folder: Path) -> dict[int, Path]:
    """A run's checkpoints that hold a model, as Hugging Face's Trainer or verl saves them."""
    found: dict[int, Path] = {}
    for saved in checkpoints.find(folder):
        for home in (Path(saved.path), Path(saved.path, "actor", "huggingface")):
            if any(home.glob("*config.json")):
                found.setdefault(saved.step, home)
    return found


def _prompts(given: PathLike | Sequence[str] | None) -> tuple[list[str], list[Source]]:
    """Each distinct prompt, and the file that they came from."""
    sources = []
    if given is None:
        built_in = packaged("collapsescope.demo_data") / "probe_prompts.txt"
        lines = built_in.read_text("utf-8").splitlines()
    elif isinstance(given, str | os.PathLike):
        sources.append(Source.from_path(path_of(given, "--prompts")))
        with naming(sources[0]):
            lines = _read_prompts(sources[0])
    else:
        lines = list(given)
    prompts = list(dict.fromkeys(line.strip() for line in lines if line.strip()))
    if not prompts:
        raise InputError("--prompts holds no prompt. Write one on each line of a .txt file.")
    return prompts, sources


def _read_prompts(source: Source) -> list[str]:
    if Path(source.name).suffix.lower() in ("", ".txt"):
        text = TextStream(source, no_progress)
        if not text.complete:
            raise InputError(
                "A .txt file of prompts may take 1 MB. Save more as CSV or JSON Lines."
            )
        return text.head.splitlines()
    table = peek(source, ReadOptions())
    columns = Columns(table.header, table.sample)
    found = columns.usual(PROMPT_NAMES, lambda column: not names.is_id(column.name))
    if found is None:
        raise InputError(
            f'No column is called "prompt"; it has {listing(table.header)}. Rename one, or write a '
            "prompt on each line of a .txt file."
        )
    return [row[found.at] for _, row in table.rows()]


class _Journal(ExitStack):
    """The answers so far, a JSON line for each batch, in a hidden file beside the output."""

    def __init__(self, out: Path) -> None:
        super().__init__()
        self._path = out.with_name(f".{out.name}.answers.jsonl")
        self._answers: dict[str, str] = {}
        if out.exists() and not self._path.exists():
            raise InputError(
                f"{quote(out, 200)} exists, and was not sampled here. Choose another --out."
            )
        with files.writing(out):
            files.create_private(self._path)
            refusal = f"Another probe is writing {quote(out, 200)}."
            self.enter_context(files.exclusive(Path(f"{self._path}.lock"), refusal))
            self._file = self.enter_context(self._path.open("r+b"))
        # A kill may have cut off the last line.
        whole, line_end, _ = self._file.read().rpartition(b"\n")
        self._file.seek(self._file.truncate(len(whole + line_end)))
        for line in whole.splitlines():
            try:
                record = json.loads(line)
                check_format(record["format"], FORMAT, quote(self._path, 200))
                self._answers |= record["answers"]
            except (ValueError, LookupError, TypeError):
                continue  # Its answers are asked for again.

    def answer(self, version: str, question: Question) -> str | None:
        return self._answers.get(_digest(version, question.prompt, question.seed))

    def add(self, version: str, replies: list[Reply]) -> None:
        new = {
            _digest(version, reply.question.prompt, reply.question.seed): reply.text
            for reply in replies
        }
        self._answers |= new
        with files.writing(self._path):
            self._file.write(json.dumps({"format": FORMAT, "answers": new}).encode() + b"\n")
            self._file.flush()
