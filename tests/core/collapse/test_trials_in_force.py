import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from collapsescope.core.collapse.judgement import follow_trials

EPSILON = 0.2


def plain_loop(steps, window):
    """The rules of docs/method.md, a step at a time."""
    speaking = deciding = None
    collapsed = has_declared = False
    steps_out = 0
    for now, (contracted, rate) in enumerate(steps):
        steps_out = 0 if contracted else steps_out + 1

        # Newer trials replace older ones, but passes from an uncontracted step are set aside.
        if rate is not None and (contracted or rate <= EPSILON):
            speaking = deciding = now
            has_declared = False

        # Trials that pass, from any step, rescind a collapse and silence those that declared it.
        if rate is not None and rate > EPSILON:
            collapsed = False
            if has_declared:
                speaking = None

        # W steps in a row out of contraction rescind it too.
        if steps_out >= window:
            collapsed = False

        # Trials from a contracted step speak until then; any others, for the next W steps.
        if speaking is not None:
            from_contracted = steps[speaking][0]
            if steps_out >= window if from_contracted else now - speaking > window:
                speaking = None

        # Equation 11: contracted, and P_rec is at most ε.
        if contracted and speaking is not None and steps[speaking][1] <= EPSILON:
            collapsed = has_declared = True

        yield (deciding if collapsed or speaking is not None else -1), collapsed


@settings(max_examples=500)
@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from([None, None, None, 0, EPSILON, 0.9])),
        min_size=1,
        max_size=20,
    ),
    st.integers(1, 4),
)
def test_the_course_is_that_of_a_plain_loop(steps, window):
    contracted, rates = zip(*steps, strict=True)
    course = follow_trials(np.array(contracted), np.array(rates, dtype=float), EPSILON, window)
    assert list(zip(course.branch, course.collapsed, strict=True)) == list(
        plain_loop(steps, window)
    )
