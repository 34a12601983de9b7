from support import NO_MODELS

from collapsescope.app.watch import Guard


def test_a_guard_compacts_and_keeps_the_essentials(write):
    guard = Guard(
        write(
            NO_MODELS
            + "summarization_checkpoints:\n  interval_tokens: 900\n  summary_target_tokens: 50\n",
            "COLLAPSE.md",
        )
    )
    messages = [{"role": "system", "content": "Never push."}, {"role": "user", "content": "Count."}]
    actions = []
    for turn in range(30):
        reply = {"role": "assistant", "content": " ".join(f"w{turn}x{word}" for word in range(60))}
        decision = guard.check([*messages, reply, {"role": "user", "content": "More."}])
        messages = decision.messages
        actions.append(decision.action)
        assert (messages[0]["content"], messages[1]["content"][:6], messages[-2]) == (
            "Never push.",
            "Count.",
            reply,
        )
    assert set(actions) == {"go on", "compact"}
    assert len(messages) < 32
