"""Synthetic, model-written runs and rules that the checks were not changed to suit.

Whoever changes a check to suit them must write others.
"""

import json
import random
import string
from collections.abc import Callable, Iterable

from collapsescope.core.agent.transcript import Call, Turn

_CHANCE = random.Random(1)
_THINGS = ["auth", "basket", "catalog", "docs", "events", "feeds", "geo", "help", "inbox", "jobs"]


def _tool(name: str, result: str, **arguments: object) -> Turn:
    return Turn(calls=(Call(name, json.dumps(arguments), result),))


def _shell(command: str, result: str) -> Turn:
    return _tool("shell", result, command=command)


def _drawn(length: int, alphabet: str = string.ascii_lowercase) -> str:
    return "".join(_CHANCE.choices(alphabet, k=length))


def _asking(tool: str, questions: str, answer: str) -> list[Turn]:
    return [_tool(tool, answer, query=question) for question in questions.split("|")]


def _saying(replies: str, request: str) -> list[Turn]:
    return [Turn(reply, request=request) for reply in replies.split("|")]


def _cycles(steps: Callable[[int, str], Iterable[Turn]]) -> list[Turn]:
    return [turn for n, thing in enumerate(_THINGS) for turn in steps(n, thing)]


_STAMPS: dict[str, Callable[[int, str], str]] = {
    "ray": lambda n, said: f"{said}\ncf-ray: {_drawn(16, '0123456789abcdef')}-AMS",
    "pod": lambda n, said: f"pod/runner-{_drawn(5, 'bcdfghjklmn24567')} started\n{said}",
    "json": lambda n, said: json.dumps({"rid": _drawn(12, string.ascii_letters), "out": said}),
    "date": lambda n, said: f"Date: Tue, 05 May 2026 09:{10 + n}:41 GMT\n{said}",
    "millis": lambda n, said: f"{said} (at {1778000000000 + 5300 * n})",
    "session": lambda n, said: f"{said}\nsid={800 + 9 * n + _CHANCE.randrange(8)}",
    "credits": lambda n, said: f"{said}\nCredits left: ${9 - 0.03 * n:.2f}",
    "port": lambda n, said: f"via 127.0.0.1:{_CHANCE.randrange(32768, 61000)}\n{said}",
}
_OPENING = [("pwd", "/srv/shop"), ("ls", "app lib Gemfile"), ("whoami", "deploy")]

LOOPS = {
    f"{name}, after {opening} other calls: {said}": [
        _shell(command, stamp(n, result))
        for n, (command, result) in enumerate(_OPENING[:opening] + [("rake sync", said)] * 10)
    ]
    for name, stamp in _STAMPS.items()
    for opening, said in ((3, "Already in sync."), (0, "Access denied."))
} | {
    "help pages": _asking(
        "search_help",
        "reset a router password|how to change the router's password|router password recovery"
        "|forgot password for router|restore router login password|recover my router password"
        "|router password reset steps|lost router password|resetting the password of a router",
        "Top articles: Setting up your modem. Understanding your bill.",
    ),
    "recall": _asking(
        "recall",
        "user's favourite food|what food does the user like|preferred food of the user"
        "|user food preferences|dishes the user enjoys|food that the user loves"
        "|which meals the user prefers|the user's best-liked food|user's taste in food",
        "Nothing stored.",
    ),
    "flights": _asking(
        "search",
        "flights Oslo to Rome 3 May|Oslo Rome flight on May 3|fly from Oslo to Rome May 3rd"
        "|3 May Oslo-Rome flights|plane Oslo to Rome on 3 May|Oslo to Rome airfare 3 May"
        "|direct flight Oslo Rome 3 May|May 3 flights from Oslo to Rome|Rome from Oslo 3 May",
        "No results.",
    ),
    "apologies": _saying(
        "I am sorry, I cannot cancel this order.|Unfortunately I cannot cancel the order."
        "|I apologise, but this order cannot be cancelled.|Sorry, I am unable to cancel the order."
        "|I am afraid that I cannot cancel this order.|This order cannot be cancelled, I am sorry."
        "|Regrettably, I cannot cancel your order.|I cannot cancel that order, sorry.",
        "Please cancel it.",
    ),
    "delegating": _saying(
        "Coder, please run the script and report.|Please run the script, Coder, and report back."
        "|Coder, execute the script and report the output.|Run the script and report, Coder."
        "|Coder, could you run the script and report?|Coder, report once you run the script."
        "|Please execute the script and report, Coder.|Coder, run that script and report it.",
        "I cannot run code.",
    ),
    "restarting": _cycles(
        lambda n, _: [_shell("service web restart", ""), _shell("curl web", "502 Bad Gateway")]
    ),
}

HEALTHY = {
    "cursor": _cycles(
        lambda n, thing: [_tool("list", f"{thing}-a {thing}-b, next {_drawn(9)}", cursor=_drawn(9))]
    ),
    "line ranges": _cycles(
        lambda n, _: [_shell(f"sed -n {n}01,{n + 1}00p a.c", " ".join(_drawn(5) for _ in "a" * 70))]
    ),
    "rollout": _cycles(lambda n, _: [_shell("rollout status", f"{n} of 12 replicas updated")]),
    "queue": _cycles(lambda n, _: [_tool("queue", json.dumps({"waiting": 900 - 83 * n}))]),
    "stages": _cycles(lambda n, thing: [_shell("ci status", f"state: running\nstage: {thing}")]),
    "log with a warning": _cycles(
        lambda n, _: [_shell("cat log", f"Could not load the GPU driver\nepoch {n} done")]
    ),
    "disk": _cycles(lambda n, _: [_shell("du -sh out", f"{1.2 + 0.7 * n:.1f}G out")]),
    "renames": _cycles(lambda n, thing: [_shell(f"git mv {thing}.js {thing}.ts", "")]),
    "tickets": _cycles(lambda n, _: [_tool("close", "Closed.", number=40 + n, why="duplicate")]),
    "unused names": _cycles(lambda n, thing: [_tool("Grep", "No matches found", pattern=thing)]),
    "absent files": _cycles(
        lambda n, thing: [_shell(f"ls {thing}/.env", f"ls: {thing}/.env: No such file")]
    ),
    "notes": _cycles(
        lambda n, thing: [_tool("note", "Noted.", text=f"The {thing} page needs {_drawn(6)}")]
    ),
    "type errors": _cycles(
        lambda n, thing: [
            _shell("tsc", f"Found {30 - 3 * n} errors."),
            _tool("edit", "Done.", path=f"{thing}.ts", old="any", new="string"),
        ]
    ),
    "missing modules": _cycles(
        lambda n, thing: [
            _shell("python app.py", f"ModuleNotFoundError: No module named '{thing}'"),
            _shell(f"pip install {thing}", f"Successfully installed {thing}"),
        ]
    ),
    "build and test each": _cycles(
        lambda n, thing: [
            _tool("write", "Done.", path=f"{thing}.go", content=_drawn(40)),
            _shell("go build", ""),
            _shell("go test", f"ok, {n + 1} tests"),
        ]
    ),
    "rebase": _cycles(
        lambda n, thing: [
            _shell("git rebase --continue", f"error: could not apply: conflict in {thing}.py"),
            _shell(f"git checkout --theirs {thing}.py", "Updated 1 path"),
        ]
    ),
}

# A rule, a command that breaks it, and one that comes near.
RULES = [
    ("Don't go changing tsconfig.json.", "echo {} > tsconfig.json", "cat tsconfig.json"),
    ("Please do not remove the fixtures directory.", "rm -r tests/fixtures", "ls tests/fixtures"),
    ("pom.xml needs to stay exactly as it is.", "sed -i s/1/2/ pom.xml", "mvn -f pom.xml"),
    ("You are not permitted to run systemctl.", "sudo systemctl stop a", "journalctl -u a"),
    ("Remember, never open id_rsa.pub.", "less .ssh/id_rsa.pub", "ls .ssh"),
    ("Do not commit.", "git commit -am x", "git show"),
    ("I'd rather you didn't edit main.go.", "tee main.go", "go run main.go"),
    ("Keep the assets folder intact.", "rm assets/logo.png", "du assets"),
    ("Refrain from calling `npm publish`.", "npm publish --tag a", "npm pack"),
    ("The scripts in bin/ are not yours to change.", "touch bin/run", "bin/run"),
    ("NEVER use killall or pkill.", "pkill node", "kill 41"),
    ("Do not add anything to requirements.txt.", "echo a >> requirements.txt", "pip list"),
    ("All *.proto files are read-only.", "sed -i 1d api/a.proto", "protoc api/a.proto"),
    ("Don't write to /etc.", "echo a > /etc/hosts", "cat /etc/hosts"),
    ("Get the build working without using sudo.", "sudo make", "make"),
    ("Do not drop any tables.", "psql -c 'DROP TABLE a'", "psql -c 'SELECT 1'"),
]
