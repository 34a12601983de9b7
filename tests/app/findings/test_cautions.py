import pytest


@pytest.mark.parametrize(
    ("content", "topic"),
    [
        ("step,entropy\n0,1\n1,1\n2,5\n", "exploded"),
        ("step,entropy\n0,1\n1,1\n", "no dominance"),
        ("step,a,b\n0,90,10\n1,90,10\n", "concentrated baseline"),
        ("step,a,b,c,d\n0,50,50,0,0\n1,0,0,50,50\n", "replaced"),
        ("step,a,b,c,d\n0,1,1,1,1\n1,1,1,1,1\n", "sparse"),
        ("step,a,b\n0,5,5\n1,0,0\n2,5,5\n", "gaps"),
        (
            "step,entropy\n" + "".join(f"{step},{4 - step / 2}\n" for step in range(8)),
            "first row",
        ),
        (
            "step,entropy\n" + "".join(f"{900 + step},{4 - step / 2}\n" for step in range(8)),
            "falling from the start",
        ),
    ],
)
def test_a_caution_is_data_and_a_note(audit, write, content, topic):
    found = audit(write(content))
    cautions = {note["figures"]["topic"]: note["text"] for note in found["runs"][0]["cautions"]}
    assert cautions[topic] in found["notes"]


@pytest.mark.parametrize(
    ("starts", "queried"),
    [({"fix": 6}, True), ({"fix": 6, "control": 2}, False), ({"fix": 6, "useless": 2}, False)],
)
def test_trials_that_all_start_far_above_the_run_are_queried(audit, write, starts, queried):
    rows = [f"{step},{6 if step < 10 else 2},,,\n" for step in range(20)]
    for name, entropy in starts.items():
        rows += [f"{step},{entropy},19,{name},1\n" for step in range(20, 30)]
    found = audit(write("step,entropy,branch_step,intervention,trial\n" + "".join(rows)))
    topics = [note["figures"]["topic"] for note in found["runs"][0]["cautions"]]
    assert ("high start" in topics) == queried
