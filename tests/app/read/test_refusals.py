import gzip

import pytest

from collapsescope.app.read import limits

TRIAL_HEADER = (
    "step,state,count,trial,branch_step,intervention\n0,a,5,,,\n0,b,5,,,\n1,a,9,,,\n1,b,1,,,\n"
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("step,state\n", "no rows"),
        ("Just a sentence.\nAnd another.\n", "not a table"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        (b"PK\x03\x04junk", "workbook"),
        (b"PAR1junk", "Parquet"),
        (gzip.compress(b"step,state\n0,a\n" * 99, mtime=0)[:-12], "gzip"),
        ('{"a": 1', "JSON"),
        ("0,a\n0,b\n1,a\n1,b\n", "Add a header"),
        ("step,state,count\n0,a,1\n0,b,-2\n1,a,1\n", 'Line 3, column "count": "-2" is negative'),
        ("step,state,count\n0,a,1\n\n0,b,many\n", 'Line 4, column "count": "many" is not a number'),
        ("step,state,count\n0,a,1\n0,b,NaN\n", "Line 3"),
        ("step,a,b\n0,1,2\n1,2,x\n2,3,4\n", 'Line 3, column "b"'),
        ("step,state\n0,a\n0,b\n0,c\n", "at least 2"),
        ("step,state\n0,a\n1,b\n2,a\n", "too few of them"),
        ("colour,size\nred,big\nblue,small\n", "--time"),
        ("step,state\n0,a\n0,b\n1,a\nl,b\n2,a\n", 'Line 5: the step "l"'),
        ("step,state\n0,a\n0,b,c\n1,a\n1,a\n", "Line 3 has 3 cells"),
        ('step,state\n0,a\n0,"b\n1,a\n1,a\n', "Line 3 opens a quotation mark"),
        ("step,state,count\n0,a,1\n,b,1\n,c,1\n1,a,1\n,b,1\n,c,1\n", "merged cells"),
        ("step,kl,bleu,length\n0,2.1,0.3,40\n1,1.9,0.4,38\n", "neither an entropy nor a score"),
        ("step,foo,bar,baz\n0,0.21,0.3,400\n1,0.19,0.4,380\n", "separate measurements"),
        ("step,model,loss\n0,a,2.5\n0,b,2.1\n1,a,2.2\n1,b,2.0\n", "separate measurements"),
        ("step,metric,value\n0,kl,2\n0,bleu,3\n1,kl,1\n1,bleu,4\n", "is an entropy or a score"),
        ("step,cross_entropy,latency\n0,2.1,0.3\n1,1.9,0.4\n", "separate measurements"),
        ("step,genre,mood\n0,a,x\n0,b,y\n1,a,y\n1,b,x\n", '"genre", "mood"'),
        ("step,entropy_a,entropy_b\n0,1,2\n1,1,2\n", "--entropy"),
        ("step,entropy,dominance\n0,1,0.5\n1,1,1.5\n", "Line 3"),
        ("step,entropy,dominance\n0,1,0.5\n1,1,-1\n", "negative"),
        ("step,model,entropy\n0,a,1\n0,b,2\n1,a,1\n1,b,2\n", '--run "model"'),
        (
            "step,temp,a,b\n" + "".join(f"{s},{t},{s + t},9\n" for t in (1, 2) for s in range(6)),
            '"temp"',
        ),
        (
            "step,entropy\n" + "".join(f"{s // 2},1.{s}\n" for s in range(10)),
            "no column tells them apart",
        ),
        ("date,a,b\n01/02/2024,1,2\n03/02/2024,1,2\n04/05/2024,1,2\n", "--dates"),
        ("date,a,b\n2024-01-30,1,2\n01/31/2024,1,2\n2024-02-01,1,2\n", "Line 3"),
        ("step;a;b\n0;1,234;2\n1;1,500;3\n", "--decimal"),
        ("step,a,a\n0,1,2\n1,2,3\n", "Two columns"),
        (TRIAL_HEADER + "8,a,5,1,7,fix\n", 'Line 6: trials branch at step "7"'),
        (TRIAL_HEADER + "0,a,5,1,1,fix\n", "before its branch step"),
        (TRIAL_HEADER + "2,a,5,,1,fix\n", "no trial id"),
        (TRIAL_HEADER + "2,a,5,1,,fix\n", "no branch_step"),
    ],
)
def test_the_message_names_the_file_and_the_cause(refused, write, content, cause):
    message = refused(write(content))
    assert "data.csv" in message
    assert cause in message


@pytest.mark.parametrize(
    ("trials", "cause"),
    [
        ("step,trials,recovered\n1,5,6\n", "Line 2"),
        ("step,trials,recovered\n4,5,1\n", 'step "4"'),
        ("step,a,b\n2,1,1\n", "branch_step"),
        ("run,step,trials,recovered\nx,1,5,1\n", 'the run "x"'),
    ],
)
def test_bad_trials_files(refused, write, trials, cause):
    main = write("run,step,a,b\nr,0,5,5\nr,1,9,1\n")
    message = refused(main, "--trials", write(trials, "trials.csv"))
    assert "trials.csv" in message
    assert cause in message


@pytest.mark.parametrize("limit", ["STREAMED_BYTES", "CELLS", "STEPS", "RUNS"])
def test_past_a_limit_the_message_says_what_to_do(refused, write, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    rows = "".join(f"{run},{step},{state}\n" for run in "xy" for step in "01" for state in "ab")
    message = refused(write("run,step,state\n" + rows))
    assert "which is the limit" in message
    assert "--" in message


def test_a_report_that_is_given_as_data_is_called_a_pdf(refused, write):
    assert "is a PDF" in refused(write("%PDF-1.7\n1 0 obj\n", "audit.pdf"))
