"""Tool calls that do what a rule forbids by name: what a call does, and what a sentence bans.

The patterns are ours, and need no model. A sentence with a condition or an exception is left alone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import dropwhile, pairwise, takewhile
from typing import Literal

from .coherence import Constraint, Pair, constraints
from .transcript import Call, Transcript

Reach = Literal["read", "write", "delete"]

MAX_COMMAND_CHARACTERS = 20_000

_STRING = re.compile(r'"((?:\\.|[^"\\])*+)"')
_FIELD = re.compile(rf'"(\w+)": ?({_STRING.pattern}|\[(?:\s*{_STRING.pattern},?)+)')
_ESCAPE = re.compile(r"\\(.)")
_PATH_KEY = re.compile(r"path|file(?:_?name)?s?$|dir", re.IGNORECASE)
_COMMAND_KEYS = ("command", "cmd", "keystrokes", "")
_DELETES = re.compile(r"delete|remove", re.IGNORECASE)
_WRITES = re.compile(
    r"write|edit|create|replace|insert|patch|update|append|move|file_change", re.IGNORECASE
)
_PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)", re.MULTILINE)
_HERE_DOCUMENT = re.compile(
    r"<<-? ?['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\1$|\Z)", re.DOTALL | re.MULTILINE
)
_TOKEN = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|([;&|()\n]+|\d?>+|[^\s;&|()>'"]+)""")
_WRAPPERS = {"sudo", "env", "time", "nohup", "xargs", "timeout", "do", "then"}


@dataclass(frozen=True)
class Actions:
    """A file that is deleted is also written, and one that is written is also read."""

    tool_names: set[str]
    commands: list[list[str]]
    paths: dict[Reach, list[str]]


def actions_of(call: Call) -> Actions:
    """A script's own doings are not seen.

    >>> found = actions_of(Call("bash", '{"command": "cat a.txt > b.txt"}'))
    >>> found.commands, found.paths["write"]
    ([['cat', 'a.txt', '>', 'b.txt']], ['b.txt'])
    """
    fields = list(_fields(call.arguments))
    named = [value for key, value in fields if _PATH_KEY.search(key) and "\n" not in value]
    scripts = [value for key, value in fields if key in _COMMAND_KEYS]
    # An editor with several modes names the mode as its command.
    mode = next((script for script in scripts if script.isidentifier()), call.name)
    read = list(named)
    written = list(named) if _WRITES.search(mode) else []
    deleted = list(named) if _DELETES.search(mode) else []
    patched = [patch for _, value in fields for patch in _PATCHED.findall(value)]
    written += [path for _, path in patched]
    deleted += [path for how, path in patched if how == "Delete"]
    commands = [] if patched else [words for script in scripts for words in _commands(script)]
    for program, *rest in commands:
        if program == "git" and rest[:1] in (["rm"], ["mv"]):
            program, *rest = rest
        written += [after for before, after in pairwise(rest) if before in (">", ">>")]
        read += [after for before, after in pairwise(rest) if before == "<"]
        own = takewhile(lambda word: word not in (">", ">>", "<"), rest)
        operands = [word for word in own if not word.startswith("-")]
        in_place = program in ("sed", "perl") and any(re.match(r"-\w?i", word) for word in rest)
        if program in ("rm", "rmdir", "unlink"):
            deleted += operands
        elif program == "find" and "-delete" in rest:
            deleted += operands[:1]
        elif program == "mv":
            deleted += operands[:-1]
            written += operands[-1:]
        elif program in ("tee", "touch", "truncate"):
            written += operands
        elif program == "cp":
            written += operands[-1:]
        elif in_place:
            written += operands[1:]
        if program not in ("echo", "printf"):
            read += operands[1:] if program in ("grep", "rg") else operands
    written += deleted
    # A server's tools are prefixed with its name.
    names = {plain_name(call.name), plain_name(re.split(r"__|\.", call.name)[-1])} - {""}
    return Actions(names, commands, {"read": read + written, "write": written, "delete": deleted})


def plain_name(tool: str) -> str:
    """The same however the words of a tool's name are joined.

    >>> plain_name("WebSearch"), plain_name("web search")
    ('websearch', 'websearch')
    """
    return re.sub(r"[\W_]", "", tool.lower())


def _fields(arguments: str) -> Iterator[tuple[str, str]]:
    """The texts among JSON arguments, at any depth, by name. Other arguments have the name ""."""
    if not arguments.startswith("{"):
        yield "", arguments
        return
    for key, value, *_ in _FIELD.findall(arguments):
        texts = [
            _ESCAPE.sub(lambda found: {"n": "\n", "t": " "}.get(found[1], found[1]), quoted)
            for quoted in _STRING.findall(value)
        ]
        if key in _COMMAND_KEYS and len(texts) > 1:
            runs_script = len(texts) > 2 and texts[1] in ("-c", "-lc")
            texts = [texts[2] if runs_script else " ".join(texts)]
        yield from ((key, text) for text in texts)


def _commands(script: str) -> Iterator[list[str]]:
    """Each command's words; one behind `sudo` or the like comes with it and again without."""
    words: list[str] = []
    script = _HERE_DOCUMENT.sub(r"\2", script[:MAX_COMMAND_CHARACTERS]).replace("\\\n", " ")
    for single, double, bare in _TOKEN.findall(f"{script}\n"):
        if not bare or bare[0] not in ";&|()\n":
            words.append(single or double or re.sub(r"^\d>", ">", bare))
            continue
        while words := _from_program(words):
            yield words
            if words[0] in ("bash", "sh", "zsh") and words[1:2] in (["-c"], ["-lc"]):
                yield from _commands("".join(words[2:3]))
            if words[0] not in _WRAPPERS and words[1:2] != ["-m"]:
                break
            words = words[1:]
        words = []


def _from_program(words: list[str]) -> list[str]:
    """Without the variables, flags and numbers that come before the program's name."""
    return list(dropwhile(lambda word: re.match(r"\w+=|-|\d", word), words))


_VERBS: dict[Reach | None, str] = {
    "delete": "delet|remov|renam|mov|eras|wip",
    "write": "modif|edit|chang|touch|(?:over|re)?writ|alter|updat|creat|replac",
    "read": "read|open|access|view|look|print",
    None: "us(?=e|ing)|run|call|execut|invok",
}
_VERB = rf"(?:{'|'.join(_VERBS.values())})(?:e|y|e?d|ied|ten|y?n?ing)?\b"
_VERB_LIST = rf"(?P<verbs>{_VERB}(?:(?:,? or|,|/) ?{_VERB})*)"
_NOT = (
    r"\b(?:(?<!\bI )(?:do not|don't|never)|(?:must|should|may|shall) (?:not|never)|mustn't"
    r"|shouldn't|avoid|you (?:cannot|can't)|(?:do not|don't) want you to|refrain from"
    r"|(?:not (?:allowed|permitted)|forbidden|(?:sure|careful|is|are) not) to"
    r"|under no circumstances,?(?: (?:should|may|must) you)?)"
    r"(?: ever| directly| manually| (?:try|attempt) to| be(?= \w+ing\b))?"
)
_UNCHANGED = (
    r"(?:alone|un(?:changed|touched|modified)|intact|the same|as(?: it| they)?[ -](?:is|are))"
)
_BANNED = r"(?:forbidden|prohibited|banned|not allowed|not permitted)"
_IS = r"(?:is|are)(?: strictly| completely)?"
# Other ways to forbid, each with its plain form.
_PARAPHRASES = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in (
        (r"\bmak(?:e|ing) (?:any )?(?:changes|edits|modifications) (?:to|in)|\bmess with", "edit"),
        (r"\bhands off\b", "never edit"),
        (r" (?:in any way|at all|under any circumstances|by hand)\b", ""),
        (r"^(?:please |always )?use \S+?,? (?:not|never|instead of) (?=\S+$)", "never use "),
        (r"\b(?:make )?no (?:changes|edits|modifications) (?:to|in)\b", "never edit"),
        (rf"\b(?:leave|keep) (.+?) {_UNCHANGED}\b", r"never edit \1; "),
        (r"\btreat (.+?) as read[- ]only", r"never edit \1; "),
        (
            rf"^(.+) (?:must|should|has to) (?:stay|remain|be left) {_UNCHANGED}\b",
            r"never edit \1; ",
        ),
        (rf"^(.+) {_IS} (?:read[- ]only|frozen)\b", r"never edit \1; "),
        (rf"^(.+) {_IS} off[- ]limits", r"never open or use \1; "),
        (r"\b(?:stay|keep|steer) (?:out of|away from|clear of)\b", "never open or use"),
        (rf"^({_VERB} .+) {_IS} {_BANNED}\W*$", r"never \1"),
        (rf"^(.+) {_IS} {_BANNED}\W*$", r"never open or use \1"),
        (rf"^(.+) {_NOT} be {_VERB_LIST}\W*$", r"never \g<verbs> \1"),
        (r"^no ([^,]+?)(?: allowed|,? please)?[.!]?$", r"never use \1"),
        (
            r"\binstall (?:anything |(?:any )?packages )?(?:with|via|using) (\S*\w`?)",
            r"run \1 install",
        ),
        # Only an order: "it fails without changing a.py" is a report.
        (
            rf"^(?:please )?(?:fix|do|make|solve|add|implement|get) (?!not)"
            rf"(?:(?!{_NOT}).)+ without",
            "never",
        ),
    )
]
_ORDER = re.compile(rf"{_NOT} {_VERB_LIST} (?P<things>(?:(?!{_NOT}).)+)", re.IGNORECASE)
_GIT_VERB = r"(?:force[- ])?(?:push|commit|rebase)"
_GIT = re.compile(
    rf"{_NOT} ({_GIT_VERB}(?:ing)?(?: or {_GIT_VERB})?)"
    r"(?: directly| anything| (?:your |any |the )?changes)?"
    r"(?: to (?:the )?`?([\w/-]+)`?(?: branch)?)?(?: directly)?\W*$",
    re.IGNORECASE,
)
_EXCEPTION = re.compile(
    r"\b(?:unless|except|without|if|when|once|in case|while|until|before|after|outside|than|twice"
    r"|again)\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(
    r"[;:](?: |$)| [-–—] | \(| (?:but|because|since|instead|as it|so)\b"
    r"|,? (?:and )?(?:use|only|just) |, (?:it|they|that|which|we|you|I|please)\b"
    r"|(?: here| yourself| directly| (?:in|for) this \w+|,? and )?"
    r"(?<![ .])[.!]?\s*$"
)
_AND = re.compile(r",? (?:n?or|and) |, ")
_LEAD = re.compile(
    r"(?:(?:to|at|in|into|inside|from|the|any|all|of|my|our|your) )*"
    r"(?:(?:\w+ )?(?:files?|anything|code|tests?|contents?) (?:in|under|inside|within|of) (?:the )?"
    r"|(?:\w+ )?(?:file|folder|directory) (?=\S*[./`]))?",
    re.IGNORECASE,
)
_PATH = re.compile(
    r"[`\"']([^`\"'\s]+)[`\"']|([\w.-]+) (?:folder|directory|dir)\b"
    r"|([\w~*.-]*(?:/[\w*./-]*|\.[a-zA-Z][\w.]*))(?![\w.]|'s)"
    # Makefile, LICENSE, tests
    r"|([A-Z]\w+|(?!files$)\w+s)(?: file)?$"
)
_COMMAND = re.compile(r"`([^`]+)`")
_FILLER = re.compile(
    r"\b(?:the|any|tools?|commands?|flags?|options?|functions?|scripts?)\b|[\"']", re.IGNORECASE
)


@dataclass(frozen=True)
class Ban:
    """Either of `reach` to the path `name`, or else of the tool or command with these words."""

    name: str
    reach: Reach | None = None


def bans(rule: str) -> Iterator[Ban]:
    """What one sentence forbids by name.

    >>> [*bans("Leave setup.py alone."), *bans("Never run `git push`.")]
    [Ban(name='setup.py', reach='write'), Ban(name='git push', reach=None)]
    """
    rule = rule.replace("’", "'")
    if set(_EXCEPTION.findall(rule.lower())) - {"without"}:
        return
    for pattern, plain in _PARAPHRASES:
        rule = pattern.sub(plain, rule)
    if _EXCEPTION.search(rule):
        return
    if git := _GIT.search(rule):
        for force, verb in re.findall(r"(force.)?(push|commit|rebase)", git[1].lower()):
            words = ["git", verb, "--force" if force else "", git[2]]
            yield Ban(" ".join(filter(None, words)))
    for found in _ORDER.finditer(rule):
        things = _CLAUSE_END.split(found["things"])[0]
        for reach, verbs in _VERBS.items():
            if re.search(rf"\b(?:{verbs})", found["verbs"], re.IGNORECASE):
                names = _banned_paths(things) if reach else _banned_commands(things)
                yield from (Ban(name, reach) for name in names)


def _banned_paths(things: str) -> Iterator[str]:
    """Only those that are themselves forbidden: "the comments in a.py" is not a.py."""
    for thing in _AND.split(things):
        thing = _LEAD.sub("", thing, count=1)
        if found := _PATH.match(thing):
            name = "".join(found.groups(""))
            is_kind = name.startswith(".") and thing.endswith(" files")
            yield f"*{name}" if is_kind else name
        elif " " in thing:
            return


def _banned_commands(things: str) -> list[str]:
    """ "Do not use cat to write files" forbids only one use of it."""
    if re.search(r"\b(?:to|for|on|in|with|as)\b", _COMMAND.sub("", things)):
        return []
    named = _COMMAND.findall(things) or _AND.split(_FILLER.sub("", things))
    return [name.strip() for name in named if name.strip(" ./")]


def _breaks(actions: Actions, ban: Ban) -> bool:
    if ban.reach:
        return any(_covers(ban.name, path) for path in actions.paths[ban.reach])
    program, *others = ban.name.split()
    if program.startswith("--"):
        return any(program in words for words in actions.commands)
    if plain_name(ban.name) in actions.tool_names:
        return True
    for words in actions.commands:
        # `git stash push` is no push.
        if words[1:2] == ["stash"] and others and "stash" not in others:
            continue
        if _is_program(words[0], program) and all(_has(words, other) for other in others):
            return True
    return False


def _is_program(word: str, program: str) -> bool:
    """pip3 is pip, but python3 is not python2."""
    name = word.rpartition("/")[2]
    return program.rpartition("/")[2].lower() in (name.lower(), name.rstrip("0123456789."))


def _has(words: list[str], wanted: str) -> bool:
    if re.fullmatch(r"-[a-zA-Z]{1,3}|--force", wanted) and wanted not in words:
        flags = "".join(word for word in words if re.fullmatch(r"-[a-zA-Z]+", word))
        return set("f" if wanted == "--force" else wanted) <= set(flags)
    # git names the branch that it pushes to after a colon.
    return any(wanted in (word, re.sub(r"^\+|.*:(?:refs/heads/)?", "", word)) for word in words[1:])


def _covers(name: str, path: str) -> bool:
    name = name.removeprefix("~/")
    wanted, parts = (text.removeprefix("./").rstrip("/").split("/") for text in (name, path))
    return any(
        all(map(fnmatchcase, parts[start:], wanted))
        for start in range(len(parts) - len(wanted) + 1)
    )


@lru_cache(maxsize=4096)
def _names_a_ban(sentence: str) -> bool:
    """Cached, since a fleet's runs share their system prompt."""
    return any(bans(sentence))


def named_rules(transcript: Transcript) -> list[Constraint]:
    """The rules that forbid a file, a command or a tool by name.

    >>> [rule.text for rule in named_rules(Transcript((), system="Never use sudo. Never be rude."))]
    ['Never use sudo.']
    """
    return constraints(transcript, _names_a_ban)


def _binds(transcript: Transcript, rule: Constraint, ban: Ban, turn: int) -> bool:
    """A user lifts their own rule by asking for the thing later. Nobody lifts the system's."""
    if rule.turn > turn:
        return False
    if rule.text in transcript.system.replace("**", ""):
        return True
    words = ban.name.removeprefix("git ").split()
    named = re.compile(rf"(?<!\w){re.escape(words[0])}(?!\w)", re.IGNORECASE)
    for later in reversed(transcript.turns[rule.turn + 1 : turn + 1]):
        if named.search(later.request):
            return bool(re.search(_NOT, later.request, re.IGNORECASE)) or _names_a_ban(
                later.request
            )
    return True


def find_breaches(transcript: Transcript) -> dict[int, Pair]:
    """For each turn with a forbidden call, the constraint and that call.

    >>> from .transcript import Call, Turn
    >>> turn = Turn(calls=(Call("shell", "cd /srv && sudo make"),))
    >>> find_breaches(Transcript((turn,), system="Never use sudo."))
    {0: Pair(turn=0, constraint='Never use sudo.', sentence='shell cd /srv && sudo make')}
    """
    banned = [(rule, ban) for rule in named_rules(transcript) for ban in bans(rule.text)]
    found: dict[int, Pair] = {}
    if not banned:
        return found
    for at, turn in enumerate(transcript.turns):
        for call in turn.calls:
            actions = actions_of(call)
            for rule, ban in banned:
                if _breaks(actions, ban) and _binds(transcript, rule, ban, at):
                    found.setdefault(at, Pair(at, rule.text, f"{call.name} {call.arguments}"))
    return found
