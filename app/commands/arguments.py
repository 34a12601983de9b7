"""The command line's options."""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NoReturn

from collapsescope.app.errors import InputError
from collapsescope.app.settings import OPTIONS, RELATIVE, Option
from collapsescope.core.collapse import Verdict

Parser = argparse.ArgumentParser
Add = Callable[..., object]

# A command deals with these itself. Every other option is a keyword of its Python function.
_NO_KEYWORDS = {
    *("command", "version", "inputs", "template"),
    *("json", "verbose", "report", "bundle", "fail_on", "fail_on_trigger"),
}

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


class _Parser(Parser):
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
    for name, (add_options, about) in COMMANDS.items():
        command = commands.add_parser(name, help=about)
        # Every command's options would take a hundredth of a second to set up.
        if name in words:
            add_options(command)
    return parser.parse_args(words)


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, for the command's Python function."""
    given = {name: value for name, value in vars(args).items() if value is not None}
    return {name: value for name, value in given.items() if name not in _NO_KEYWORDS}


def recipe_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in keywords(args).items() if name in OPTIONS}


# The commands


def _serve(parser: Parser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE|FOLDER", help="what to open on")
    add("--port", type=int, metavar="N", help="default: 8501, or the next free one")
    add("--host", default="127.0.0.1", metavar="H", help="default: 127.0.0.1")


def _audit(parser: Parser) -> None:
    add, about = parser.add_argument, "logs, zips or patterns; several are several runs"
    add("inputs", nargs="+", type=Path, metavar="FILE|FOLDER", help=about)
    add("--json", action="store_true", help="print every result as JSON")
    add("--verbose", action="store_true", help="print every limit, finding and note")
    _add_fail_on(parser, _GATE_HELP)
    _add_earlier(parser)
    _add_recipe(parser)
    add = _add_report_group(parser).add_argument
    add("--period", metavar="2024-Q1|FROM..TO", help="what the data covers (its dates)")
    add("--bundle", type=Path, metavar="OUT.zip", help="the table, settings, results and report")
    add("--confidential", action="store_true", help="keep texts, and words from them, out")


def _compare(parser: Parser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="FILE|FOLDER", help="two runs or versions, or more")
    add("--json", action="store_true", help="print every result as JSON")
    add("--verbose", action="store_true", help="print every note")
    _add_report(add, "the report")
    add("--date", metavar="YYYY-MM-DD", help="the report's date (today)")
    about = "the runs that are seeds of one setting, such as 'fix*'; may repeat (by their names)"
    add("--group", action="append", metavar="[NAME=]PATTERN|none", help=about)
    add("--confidential", action="store_true", help="of versions' answers, quote nothing")
    _add_fail_on(parser, _GATE_HELP)
    _add_recipe(parser)


def _probe(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "inputs",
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


def _trials(parser: Parser) -> None:
    parser.usage = (
        "%(prog)s FILE --command TEMPLATE --intervention NAME... --out TRIALS.csv [options]"
    )
    parser.add_argument("inputs", type=Path, metavar="FILE|FOLDER", help="the run to branch off")
    parser.add_argument("--json", action="store_true", help="print the final audit as JSON")
    add = parser.add_argument_group("trials").add_argument
    _add_template(
        add,
        "runs one trial, with no shell: it goes on from checkpoint {step} under {intervention} "
        "with {seed}, and logs {steps} steps to {out}, in the layout of FILE",
        "the fixes to try; control, which changes nothing, is always run too",
    )
    add("--out", required=True, type=Path, metavar="TRIALS.csv", help="saved to and resumed from")
    about = "default: the last; if broken, the checkpoint to go back to"
    add("--from", dest="from_step", metavar="STEP", help=about)
    add("--jobs", type=int, metavar="N", help="trials at a time (1)")
    add("--max-trials", type=int, metavar="N", help="in all (45 an intervention, at ε = 0.2)")
    add("--min-trials", type=int, metavar="N", help="of each; raise it to compare fixes (2)")
    add("--timeout", type=float, metavar="SECONDS", help="for each trial (no limit)")
    _add_earlier(parser)
    _add_recipe(parser, without={"interventions"})


def _verify(parser: Parser) -> None:
    add, vouches = parser.add_argument, "it vouches for an older bundle"
    add("bundle", type=Path, metavar="BUNDLE.zip")
    about = f"fail unless this key signed it (may repeat); {vouches}"
    add("--signed-by", action="append", metavar="FINGERPRINT", help=about)
    add("--digest", help=f"fail unless it has this digest; {vouches}")
    about = "fail unless these are the files or folders that were audited"
    add("--original", action="extend", nargs="+", type=Path, metavar="FILE", help=about)


def _agent(parser: Parser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="TRANSCRIPT")
    add("--json", action="store_true", help="print every result as JSON")
    about = "exit 1 if any trigger fires, and 2 if no check could run"
    add("--fail-on-trigger", action="store_true", help=about)
    about = "break the runs down by model, version, task, day, tool, file or a field of the log"
    add("--by", metavar="FIELD", help=about)
    add(
        "--no-cache",
        action="store_true",
        help="keep no results, and nothing from the models, on disk",
    )
    _add_agent_policy(parser)
    _add_report_group(parser)


def _watch(parser: Parser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE|FOLDER")
    add("--once", action="store_true", help="deal with what is new, then stop")
    add("--json", action="store_true", help="with --once, print the results as JSON")
    _add_fail_on(
        parser,
        "what pauses a trajectory, and makes --once exit 1; may repeat. Without it, broken "
        "pauses, and collapsed too, or untested where there is no score",
    )
    about = "--once exits 1 on any trigger, and 2 if no check could run"
    add("--fail-on-trigger", action="store_true", help=about)
    _add_recipe(parser)
    _add_agent_policy(parser)


def _supervise(parser: Parser) -> None:
    parser.usage = (
        "%(prog)s FOLDER --command TEMPLATE [--intervention NAME...] [--retries N] [options]"
    )
    parser.epilog = "Exit status: 0 it ended sound; 1 the retries ran out; 2 a crash, or bad input."
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the command trains")
    add = parser.add_argument_group("attempts").add_argument
    _add_template(
        add,
        "trains into FOLDER, with no shell: it goes on from {checkpoint} (empty at first), "
        "saved at {step}, under {intervention} (control at first) with {seed}",
        "the fixes to try, one for each rollback, in turn (none: only the seed changes)",
    )
    add("--retries", type=int, metavar="N", help="rollbacks at most (3, or one for each fix)")
    _add_recipe(parser, without={"interventions", "trials"})


def _approve(parser: Parser) -> None:
    add = parser.add_argument
    add("pause", nargs="*", metavar="ID", help="which pause (the oldest)")
    add("--list", action="store_true", help="show the pauses, and clear none")
    add("--by", default="", metavar="NAME", help="who approves (the login name)")


def _systems(parser: Parser) -> None:
    add = parser.add_argument
    add("system", nargs="?", metavar="SYSTEM", help="show this one's history")
    add("--json", action="store_true", help="print every audit and decision as JSON")
    about = "first audit changed data again; exit 2 if one fails"
    add("--refresh", action="store_true", help=about)
    _add_report(add, "the portfolio; with SYSTEM, its audit's report with the decisions")
    add("--bundle", type=Path, metavar="OUT.zip", help="with SYSTEM, its audit's saved bundle")
    add("--audit", metavar="DIGEST", help="with SYSTEM, the start of an audit's digest (the last)")


def _decide(parser: Parser) -> None:
    from collapsescope.app.portfolio import CHOICES

    add = parser.add_argument
    add("system", metavar="SYSTEM")
    add("--decision", choices=CHOICES, help="conditions: approve with conditions")
    add("--by", required=True, metavar="NAME", help="who decides; recorded as self-declared")
    add("--reason", default="", metavar="TEXT", help="why")
    about = '"what | who | YYYY-MM-DD"; by default the owner, by the next review; may repeat'
    add("--condition", action="append", default=[], metavar="TEXT", help=about)
    for word in ("met", "missed"):
        about = f"mark these conditions as {word}, by their numbers"
        add(f"--{word}", action="extend", nargs="+", type=int, default=[], metavar="N", help=about)
    about = "the audit was saved by mistake; it stays on record"
    add("--withdraw", action="store_true", help=about)
    add("--review-by", metavar="YYYY-MM-DD", help="when the next review is due")
    add("--audit", metavar="DIGEST", help="the start of the audit's digest (the last audit)")


def _policy(parser: Parser) -> None:
    add = parser.add_argument
    for name in RELATIVE:
        option = OPTIONS[name]
        add(option.flag, metavar=option.metavar, help=option.about.title)
    add("--thresholds", type=Path, metavar="FILE", help="take these from saved thresholds")
    add("--lock", action="store_true", help="from then on, a change needs a name and a reason")
    add("--by", default="", metavar="NAME", help="who locks it; recorded as typed")
    add("--reason", default="", metavar="TEXT", help="why these limits")
    add("--json", action="store_true", help="print the policy and its log as JSON")


COMMANDS = {
    "serve": (_serve, "open the dashboard (the default)"),
    "audit": (_audit, "judge a trajectory"),
    "compare": (_compare, "say which run, or which setting, is better"),
    "probe": (_probe, "sample fixed prompts from versions of a model"),
    "trials": (_trials, "run recovery trials until the verdict is firm"),
    "verify": (_verify, "recompute an evidence bundle's results"),
    "agent": (_agent, "check agent transcripts against a COLLAPSE.md"),
    "watch": (_watch, "follow a growing trajectory or transcript"),
    "supervise": (_supervise, "start a trainer, and roll it back to a checkpoint when it breaks"),
    "approve": (_approve, "show a pause's checkpoint, and clear it"),
    "systems": (_systems, "list the register, what needs doing first"),
    "decide": (_decide, "record a decision on a saved audit"),
    "policy": (_policy, "show, set or lock every audit's limits"),
}


# Options that several commands have


def _add_fail_on(parser: Parser, about: str) -> None:
    add, form = parser.add_argument, "VERDICT|COURSE|FINDING"
    add("--fail-on", action="append", default=[], type=_fail_level, metavar=form, help=about)


def _fail_level(word: str) -> str:
    # Imported here, so that --help does not wait for the findings.
    from collapsescope.app.gate import levels

    if word not in levels():
        raise argparse.ArgumentTypeError(
            f"invalid choice: {word!r} (choose from {', '.join(levels())})"
        )
    return word


def _add_earlier(parser: Parser) -> None:
    parser.add_argument("--recipe", metavar="JSON", help="as a report's repeat command gives it")
    add = parser.add_argument_group("the earlier audit, and the policy").add_argument
    about = "inherit its reference level, limits and states (--system's period before)"
    add("--since", type=Path, metavar="BUNDLE", help=about)
    add("--afresh", metavar="REASON", help="take a new reference level instead, for this reason")
    add("--departure", metavar="REASON", help="why the limits are not the policy's")


def _add_template(add: Add, about: str, about_fixes: str) -> None:
    """Here --intervention names what to run, in place of the setting of an audit."""
    add("--command", required=True, dest="template", metavar="TEMPLATE", help=about)
    add("--intervention", action="extend", nargs="+", metavar="NAME", help=about_fixes)


def _add_agent_policy(parser: Parser) -> None:
    def tokens(text: str) -> int:
        if not 0 < int(text) < 10**12:
            raise ValueError
        return int(text)

    add = parser.add_argument_group("agents").add_argument
    about = "a COLLAPSE.md (calibrated)"
    add("--policy", default="calibrated", metavar="spec|calibrated|FILE", help=about)
    add("--context-window", type=tokens, metavar="N", help="the model's window, in tokens")
    about = "also have a language model look for contradictions of the constraints (slow)"
    add("--coherence", action="store_true", help=about)


def _add_recipe(parser: Parser, *, without: Collection[str] = ()) -> None:
    add = parser.add_argument
    if "trials" not in without:
        about = "recovery trials, or their outcomes; may repeat, and the batches join"
        add("--trials", type=Path, action="append", default=[], metavar="FILE", help=about)
    add("--thresholds", type=Path, metavar="FILE", help="saved thresholds; options below win")
    add("--no-cache", action="store_true", help="neither read nor keep vectors on disk")
    groups = {name: parser.add_argument_group(title) for name, title in _GROUPS.items()}
    for option in OPTIONS.values():
        if option.name not in without:
            _add_setting(groups[option.group].add_argument, option)


def _add_setting(add: Add, option: Option) -> None:
    about = f"{option.about.title}: {option.about.help[0].lower()}{option.about.help[1:]}"
    if bool in option.kinds:
        add(option.flag, action="store_true", default=None, help=about)
        return
    if option.repeats:
        about += " May repeat."
    elif option.default is not None:
        about += f" Default: {option.default}."
    add(
        option.flag,
        action="append" if option.repeats else "store",
        type=next((kind for kind in option.kinds if kind in (int, float)), str),
        dest=option.name,
        metavar=option.metavar,
        help=about.replace("%", "%%"),
    )


def _add_report(add: Add, about: str) -> None:
    about += "; may repeat"
    add("--report", type=Path, action="append", default=[], metavar="OUT.pdf|OUT.html", help=about)


def _add_report_group(parser: Parser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("report")
    add = group.add_argument
    _add_report(add, "the report")
    add("--system", metavar="NAME", help="what was audited")
    add("--save", action="store_true", help="add the audit to the register, under --system")
    add("--owner", metavar="NAME", help="who answers for it")
    add("--rationale", metavar="TEXT", help="why these thresholds")
    add("--date", metavar="YYYY-MM-DD", help="the report's date (today)")
    add("--examples", action="store_true", help="quote example outputs")
    return group
