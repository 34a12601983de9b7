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
