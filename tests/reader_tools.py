"""Synthetic files that call for each of the reader's guesses, and a reader that has changed."""

import math

from collapsescope.app.read.guessing import names
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source

LONG = "entropy of the policy as the trainer logs it after every one of its updates"
FILES_TO_GUESS_AT = [
    text.encode("cp1252")
    for text in [
        "Report\n\nstep;state;count\n0;Café;1.200\n0;b;300\n1;Café;1.400\n1;b;100\n",
        "step,state,note\n0,a,x\n0,b,x\n1,a,x\n1,a,x\n",
        "month,year,state,revenue\n1,2020,a,5\n1,2020,b,5\n2,2020,a,9\n2,2020,b,2\n",
        "date,a,b\n01/11/2023,5,5\n01/12/2023,6,4\n01/01/2024,9,1\n",
        "id,step,a,b,c,d,e,Total,site\n1,0,5,5,1,1,1,13,x\n2,1,9,1,1,1,1,13,x\n",
        "step,a,b,n\n0,0.5,0.5,70\n1,0.6,0.4,80\n2,0.9,0.1,75\n",
        "run,step,a,b\nx,1,5,5\nx,2,5,5\nTotal,3,10,10\n",
        "state,step,count\na,1,5\nb,1,5\na,2,5\nb,2,5\nTotal,6,20\n",
        "step,entropy_bits,dominance,reward\n0,3,20,1\n1,2,60,2\n",
        "step,train/entropy_loss\n0,-2\n1,-1.5\n",
        f"step,{LONG}\n0,2\n1,1.5\n",
        "state,2020,2021,2022\na,5,6,9\nb,5,4,1\n",
        "metric,0,1,2\nentropy,3,2,1.5\nloss,5,4,1\n",
        "step,key,value\n0,loss,1\n0,entropy,2\n1,loss,1\n1,entropy,1.5\n",
        "Wall time,Step,Value\n1,0,2.5\n2,1,1.5\n",
        "Step,x - entropy,y - entropy\n0,2,2.5\n1,1,2.5\n",
        "step,prompt,text\n0,p,one\n0,p,two\n1,p,one\n1,p,one\n",
        "step,state,count,trial,branch_step,intervention\n0,a,5,,,\n0,b,5,,,\n1,a,9,,,\n2,a,9,1,1,fix\n",
    ]
]


def series(content, name="log", **options):
    """The only run's entropy, at the steps that have one."""
    content = content.encode() if isinstance(content, str) else content
    [run] = read([Source(name, content)], ReadOptions(**options)).runs
    pairs = zip(run.steps, run.run.trajectory.entropy.tolist(), strict=True)
    return {step: value for step, value in pairs if not math.isnan(value)}


def content_of(dataset):
    def arrays(trajectory):
        return repr(vars(trajectory))

    return dataset.states, [
        (each.name, each.steps, arrays(each.run.trajectory), each.trial_steps)
        for each in dataset.runs
    ]


def forget_names(monkeypatch):
    """A later release, in which no name means what it did."""
    for name, held in vars(names).items():
        if name.isupper() and isinstance(held, tuple | frozenset):
            monkeypatch.setattr(names, name, type(held)())
    monkeypatch.setattr(names, "TIME", ("reward", "b", "count"))
    monkeypatch.setattr(names, "RUN", ("note", "site", "state"))
    for test in ("is_entropy", "is_entropy_loss", "is_amount", "in_bits", "is_known"):
        monkeypatch.setattr(names, test, lambda _: False)


def notable(dataset):
    return [note for note in (*dataset.notes, *dataset.hints) if not isinstance(note, Routine)]
