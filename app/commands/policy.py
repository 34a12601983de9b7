"""`collapsescope policy`."""

import argparse
from datetime import UTC, datetime
from typing import Any

from collapsescope.app import organisation, tables, thresholds_file
from collapsescope.app.errors import InputError, printable
from collapsescope.app.findings import policy as wording
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe, Signature
from collapsescope.app.settings import RELATIVE

from .arguments import recipe_options
from .console import emit, tell

FORMAT = 1


def run(args: argparse.Namespace) -> int:
    options: dict[str, Any] = {}
    if args.thresholds:
        recipe, _ = thresholds_file.load(Source.from_path(args.thresholds), Recipe())
        options = {name: getattr(recipe.thresholds, name) for name in RELATIVE}
        if own := organisation.own_to_a_system(recipe):
            tell(f"note: Left out, as they cannot hold for every system: {', '.join(own)}.")
    options |= recipe_options(args)
    signature = _signature(args)
    if signature or options:
        organisation.change(options, signature)
    policy, found = organisation.current(), organisation.stored()
    log = found[1].log if found and found[1] else ()
    if args.json:
        record = policy and wording.about_policy(policy) | {
            "log": [{"at": entry.at, "what": entry.what, "effect": entry.effect} for entry in log]
        }
        emit(tables.dumps({"format": FORMAT, "policy": record}))
    elif policy is None:
        emit("There is no policy. Set one with, say: collapsescope policy --max-loss 0.8")
    else:
        lines = [f"These limits apply to every audit. {wording.lock_of(policy)}", ""]
        lines += [f"  {name:<40}{value}" for name, value in wording.policy_limits(policy.limits)]
        lines += ["", *(f"{entry.at}  {entry.what}" for entry in log)]
        lines.append(f"File: {organisation.path()}")
        emit("\n".join(map(printable, lines)))
    return 0


def _signature(args: argparse.Namespace) -> Signature | None:
    by, reason = args.by.strip(), args.reason.strip()
    if not (args.lock or by or reason):
        return None
    if not (args.lock and by and reason):
        raise InputError("Locking takes all of --lock, --by NAME and --reason TEXT.")
    return Signature(by, reason, f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC")
