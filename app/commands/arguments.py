"""The command line's options."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from collapsescope.app.errors import InputError
from collapsescope.app.portfolio import CHOICES
from collapsescope.app.settings import OPTIONS, RELATIVE
from collapsescope.core.collapse import Verdict

COMMANDS = (
    "serve",
    "audit",
    "compare",
    "probe",
    "trials",
    "verify",
    "agent",
    "watch",
    "supervise",
    "approve",
    "systems",
    "decide",
    "policy",
)
_GATE_HELP = (
    f"exit 1 if any run is this bad or worse ({' < '.join(map(str, Verdict))}, or spent < "
    "stalled < broken), or has this kind of finding; else 2 if a run could not be judged for it; "
    "may repeat"
)

_GROUPS = {
    "reading": "reading (guessed from names and content unless given)",
    "thresholds": "thresholds",
    "measuring": "baseline and smoothing",
    "marking": "events",
    "clustering": "text",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a later option shares its start.
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(words: list[str]) -> argparse.Namespace:
    if not words or words[0] not in (*COMMANDS, "-h", "--help", "--version"):
        words = ["serve", *words]
    parser = _Parser(
        prog="collapsescope",
        description="Tells whether a feedback-driven system has collapsed.",
        epilog=(
            "Exit status: 0 done; 1 --fail-on reached, a trigger fired, or verify found a "
            "difference; 2 bad input or usage."
        ),
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command")

    serve = commands.add_parser("serve", help="open the dashboard (the default)")
    serve.add_argument("file", nargs="?", type=Path, metavar="FILE|FOLDER", help="what to open on")
    serve.add_argument("--port", type=int, metavar="N", help="default: 8501, or the next free one")
    serve.add_argument("--host", default="127.0.0.1", metavar="H", help="default: 127.0.0.1")

    audit = commands.add_parser("audit", help="judge a trajectory")
    audit.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE|FOLDER",
        help="logs, zips or patterns; several are several runs",
    )
    audit.add_argument("--json", action="store_true", help="print every result as JSON")
    audit.add_argument("--verbose", action="store_true", help="print every limit, finding and note")
    _add_fail_on(audit, _GATE_HELP)
    _add_earlier(audit)
    _add_recipe(audit)
    _add_report(audit)

    compare = commands.add_parser("compare", help="say which run, or which setting, is better")
    add = compare.add_argument
    add("files", nargs="+", type=Path, metavar="FILE|FOLDER", help="two runs or versions, or more")
    add("--json", action="store_true", help="print every result as JSON")
    add("--verbose", action="store_true", help="print every note")
    add("--report", type=Path, action="append", default=[], metavar="OUT.pdf|OUT.html")
    add("--date", metavar="YYYY-MM-DD", help="the report's date (today)")
    add(
        "--group",
        action="append",
        default=[],
        metavar="[NAME=]PATTERN|none",
        help="the runs that are seeds of one setting, such as 'fix*'; may repeat (by their names)",
    )
    add("--confidential", action="store_true", help="of versions' answers, quote nothing")
    _add_fail_on(compare, _GATE_HELP)
    _add_recipe(compare)

    _add_probe(commands.add_parser("probe", help="sample fixed prompts from versions of a model"))

    # Here --intervention names what to run, so it replaces the option of an audit.
    trials = commands.add_parser(
        "trials",
        help="run recovery trials until the verdict is firm",
        usage="%(prog)s FILE --command TEMPLATE --intervention NAME... --out TRIALS.csv [options]",
        conflict_handler="resolve",
    )
    _add_trials(trials)

    verify = commands.add_parser("verify", help="recompute an evidence bundle's results")
    verify.add_argument("bundle", type=Path, metavar="BUNDLE.zip")
    verify.add_argument(
        "--signed-by",
        action="append",
        metavar="FINGERPRINT",
        help="fail unless this key signed it (may repeat); it vouches for an older bundle",
    )
    verify.add_argument(
        "--digest", help="fail unless it has this digest; it vouches for an older bundle"
    )
    verify.add_argument(
        "--original",
        action="extend",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="fail unless these are the files or folders that were audited",
    )

    agent = commands.add_parser("agent", help="check agent transcripts against a COLLAPSE.md")
    agent.add_argument("files", nargs="+", type=Path, metavar="TRANSCRIPT")
    agent.add_argument("--json", action="store_true", help="print every result as JSON")
    agent.add_argument(
        "--fail-on-trigger",
        action="store_true",
        help="exit 1 if any trigger fires, and 2 if no check could run",
    )
    agent.add_argument(
        "--by",
        metavar="FIELD",
        help="break the runs down by model, version, task, day, tool, file or a field of the log",
    )
    agent.add_argument(
        "--no-cache",
        action="store_true",
        help="keep no results, and nothing from the models, on disk",
    )
    _add_policy(agent)
    _add_report(agent, trajectory=False)

    watch = commands.add_parser("watch", help="follow a growing trajectory or transcript")
    watch.add_argument("file", type=Path, metavar="FILE|FOLDER")
    watch.add_argument("--once", action="store_true", help="deal with what is new, then stop")
    watch.add_argument("--json", action="store_true", help="with --once, print the results as JSON")
    _add_fail_on(
        watch,
        "what pauses a trajectory, and makes --once exit 1; may repeat. Without it, broken "
        "pauses, and collapsed too, or untested where there is no score",
    )
    watch.add_argument(
        "--fail-on-trigger",
        action="store_true",
        help="--once exits 1 on any trigger, and 2 if no check could run",
    )
    _add_recipe(watch)
    _add_policy(watch)

    supervise = commands.add_parser(
        "supervise",
        help="start a trainer, and roll it back to a checkpoint when it breaks",
        usage="%(prog)s FOLDER --command TEMPLATE [--intervention NAME...] [--retries N] [options]",
        epilog="Exit status: 0 it ended sound; 1 the retries ran out; 2 a crash, or bad input.",
        conflict_handler="resolve",
    )
    _add_supervise(supervise)

    approve = commands.add_parser("approve", help="show a pause's checkpoint, and clear it")
    approve.add_argument("pause", nargs="*", metavar="ID", help="which pause (the oldest)")
    approve.add_argument("--list", action="store_true", help="show the pauses, and clear none")
    approve.add_argument("--by", metavar="NAME", help="who approves (the login name)")

    _add_systems(commands.add_parser("systems", help="list the register, what needs doing first"))
    _add_decide(commands.add_parser("decide", help="record a decision on a saved audit"))
    _add_organisation(commands.add_parser("policy", help="show, set or lock every audit's limits"))
    return parser.parse_args(words)


def _add_probe(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        nargs="+",
        metavar="MODEL",
        help="oldest first: a Hugging Face name or folder, a run's folder of checkpoints, or a "
        "name that the server knows",
    )
    add("--out", required=True, type=Path, metavar="FILE", help="the CSV file for audit to read")
    add("--prompts", type=Path, metavar="FILE", help="a .txt with one a line, or a table (our 40)")
    add("--samples", type=int, metavar="N", help="answers to each prompt (5)")
    add("--max-tokens", type=int, metavar="N", help="the longest answer (128)")
    add("--seed", type=int, metavar="N", help="where the sampling starts (0)")
    add("--endpoint", metavar="URL", help="an OpenAI-compatible server; its key is OPENAI_API_KEY")
    add("--jobs", type=int, metavar="N", help="requests to the server at once (4)")
    add("--timeout", type=float, metavar="SECONDS", help="for each request (120)")


def _add_fail_on(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument(
        "--fail-on",
        action="append",
        default=[],
        type=_fail_level,
        metavar="VERDICT|COURSE|FINDING",
        help=about,
    )


def _fail_level(word: str) -> str:
    # Imported here, so that --help does not wait for the findings.
    from collapsescope.app.gate import levels

    if word not in levels():
        raise argparse.ArgumentTypeError(
            f"invalid choice: {word!r} (choose from {', '.join(levels())})"
        )
    return word


def _add_earlier(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recipe", metavar="JSON", help="as a report's repeat command gives it")
    add = parser.add_argument_group("the earlier audit, and the policy").add_argument
    add(
        "--since",
        type=Path,
        metavar="BUNDLE",
        help="inherit its reference level, limits and states (--system's period before)",
    )
    add("--afresh", metavar="REASON", help="take a new reference level instead, for this reason")
    add("--departure", default="", metavar="REASON", help="why the limits are not the policy's")


def earlier_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("recipe", "since", "afresh", "departure")}


def _add_organisation(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for option in map(OPTIONS.__getitem__, RELATIVE):
        add(
            option.flag,
            metavar=option.about.form or "|".join(option.choices),
            help=option.about.title,
        )
    add("--thresholds", type=Path, metavar="FILE", help="take these from saved thresholds")
    add("--lock", action="store_true", help="from then on, a change needs a name and a reason")
    add("--by", default="", metavar="NAME", help="who locks it; recorded as typed")
    add("--reason", default="", metavar="TEXT", help="why these limits")
    add("--json", action="store_true", help="print the policy and its log as JSON")


def _add_systems(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("system", nargs="?", metavar="SYSTEM", help="show this one's history")
    add("--json", action="store_true", help="print every audit and decision as JSON")
    add(
        "--refresh", action="store_true", help="first audit changed data again; exit 2 if one fails"
    )
    add(
        "--report",
        type=Path,
        action="append",
        default=[],
        metavar="OUT.pdf|OUT.html",
        help="the portfolio; with SYSTEM, its audit's report with the decisions; may repeat",
    )
    add("--bundle", type=Path, metavar="OUT.zip", help="with SYSTEM, its audit's saved bundle")
    add("--audit", metavar="DIGEST", help="with SYSTEM, the start of an audit's digest (the last)")


def _add_decide(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("system", metavar="SYSTEM")
    add("--decision", choices=CHOICES, help="conditions: approve with conditions")
    add("--by", required=True, metavar="NAME", help="who decides; recorded as self-declared")
    add("--reason", default="", metavar="TEXT", help="why")
    add(
        "--condition",
        action="append",
        default=[],
        metavar="TEXT",
        help='"what | who | YYYY-MM-DD"; by default the owner, by the next review; may repeat',
    )
    for word in ("met", "missed"):
        about = f"mark these conditions as {word}, by their numbers"
        add(f"--{word}", action="extend", nargs="+", type=int, default=[], metavar="N", help=about)
    add(
        "--withdraw", action="store_true", help="the audit was saved by mistake; it stays on record"
    )
    add("--review-by", metavar="YYYY-MM-DD", help="when the next review is due")
    add("--audit", metavar="DIGEST", help="the start of the audit's digest (the last audit)")


def _add_trials(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE|FOLDER", help="the run to branch off")
    parser.add_argument("--json", action="store_true", help="print the final audit as JSON")
    add = parser.add_argument_group("trials").add_argument
    _add_earlier(parser)
    _add_recipe(parser)
    add(
        "--command",
        required=True,
        dest="template",
        metavar="TEMPLATE",
        help=(
            "runs one trial, with no shell: it goes on from checkpoint {step} under {intervention} "
            "with {seed}, and logs {steps} steps to {out}, in the layout of FILE"
        ),
    )
    add(
        "--intervention",
        action="extend",
        nargs="+",
        dest="interventions",
        metavar="NAME",
        help="the fixes to try; control, which changes nothing, is always run too",
    )
    add("--out", required=True, type=Path, metavar="TRIALS.csv", help="saved to and resumed from")
    add(
        "--from",
        dest="from_step",
        metavar="STEP",
        help="default: the last; if broken, the checkpoint to go back to",
    )
    add("--jobs", type=int, default=1, metavar="N", help="trials at a time (1)")
    add("--max-trials", type=int, metavar="N", help="in all (45 an intervention, at ε = 0.2)")
    add("--min-trials", type=int, metavar="N", help="of each; raise it to compare fixes (2)")
    add("--timeout", type=float, metavar="SECONDS", help="for each trial (no limit)")


def _add_supervise(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the command trains")
    add = parser.add_argument_group("attempts").add_argument
    _add_recipe(parser, trials=False)
    add(
        "--command",
        required=True,
        dest="template",
        metavar="TEMPLATE",
        help=(
            "trains into FOLDER, with no shell: it goes on from {checkpoint} (empty at first), "
            "saved at {step}, under {intervention} (control at first) with {seed}"
        ),
    )
    add(
        "--intervention",
        action="extend",
        nargs="+",
        dest="interventions",
        metavar="NAME",
        help="the fixes to try, one for each rollback, in turn (none: only the seed changes)",
    )
    add("--retries", type=int, metavar="N", help="rollbacks at most (3, or one for each fix)")


def _add_policy(parser: argparse.ArgumentParser) -> None:
    def tokens(text: str) -> int:
        if not 0 < int(text) < 10**12:
            raise ValueError
        return int(text)

    add = parser.add_argument_group("agents").add_argument
    add(
        "--policy",
        default="calibrated",
        metavar="spec|calibrated|FILE",
        help="a COLLAPSE.md (calibrated)",
    )
    add("--context-window", type=tokens, metavar="N", help="the model's window, in tokens")
    add(
        "--coherence",
        action="store_true",
        help="also have a language model look for contradictions of the constraints (slow)",
    )


def _add_recipe(parser: argparse.ArgumentParser, *, trials: bool = True) -> None:
    add = parser.add_argument
    if trials:
        add(
            "--trials",
            type=Path,
            action="append",
            default=[],
            metavar="FILE",
            help="recovery trials, or their outcomes; may repeat, and the batches join",
        )
    add("--thresholds", type=Path, metavar="FILE", help="saved thresholds; options below win")
    add("--no-cache", action="store_true", help="neither read nor keep vectors on disk")
    groups = {name: parser.add_argument_group(title) for name, title in _GROUPS.items()}
    for option in OPTIONS.values():
        about = option.about
        help_text = f"{about.title}: {about.help[0].lower()}{about.help[1:]}"
        if option.repeats:
            help_text += " May repeat."
        elif option.default is not None and bool not in option.kinds:
            help_text += f" Default: {option.default}."
        add = groups[option.group].add_argument
        if bool in option.kinds:
            add(option.flag, action="store_true", default=None, help=help_text)
            continue
        add(
            option.flag,
            action="append" if option.repeats else "store",
            type=next((kind for kind in option.kinds if kind in (int, float)), str),
            dest=option.name,
            metavar=about.form or "|".join(option.choices),
            help=help_text.replace("%", "%%"),
        )


def recipe_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in OPTIONS}


def _add_report(parser: argparse.ArgumentParser, *, trajectory: bool = True) -> None:
    add = parser.add_argument_group("report").add_argument
    add(
        "--report",
        type=Path,
        action="append",
        default=[],
        metavar="OUT.pdf|OUT.html",
        help="may repeat",
    )
    add("--system", default="", metavar="NAME", help="what was audited")
    add("--save", action="store_true", help="add the audit to the register, under --system")
    add("--owner", default="", metavar="NAME", help="who answers for it")
    add("--rationale", default="", metavar="TEXT", help="why these thresholds")
    add("--date", metavar="YYYY-MM-DD", help="the report's date (today)")
    add("--examples", action="store_true", help="quote example outputs")
    if not trajectory:
        return
    add("--period", default="", metavar="2024-Q1|FROM..TO", help="what the data covers (its dates)")
    add("--bundle", type=Path, metavar="OUT.zip", help="the inputs, settings, results and report")
    add("--confidential", action="store_true", help="keep texts, and words from them, out")
