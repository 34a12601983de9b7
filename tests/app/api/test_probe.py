import json
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest
from support import needs_models

import collapsescope
from collapsescope.app.models import sampling
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Name a fruit.", "Name a city.", "=Name a colour."]
KEY = "sk-FAKE-zebrafish"


@pytest.fixture
def faulty(monkeypatch):
    """A server on loopback that fails as its `faults` say, by prompt."""
    state = SimpleNamespace(faults={}, asked=Counter(), active=0, most_active=0)
    guard = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = body["messages"][0]["content"]
            fault = state.faults.get(prompt)
            with guard:
                state.asked[prompt] += 1
                state.active += 1
                state.most_active = max(state.most_active, state.active)
            time.sleep(0.02)
            with guard:
                state.active -= 1
            if fault == "hang":
                time.sleep(3)
                return
            text = "" if fault == "empty" else f"{body['model']} says {body['seed']}"
            reply = {
                "choices": [{"message": {"content": text}}],
                "error": self.headers["Authorization"],
            }
            self.send_response(fault if isinstance(fault, int) else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # A client that gives up is no fault.
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(sampling, "RETRIES", 1)
    state.url = f"http://127.0.0.1:{server.server_port}/v1"
    yield state
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("fault", "reason"), [(429, "HTTP status 429"), ("hang", "timed out"), ("empty", "empty reply")]
)
def test_a_failed_request_is_reported_never_counted_and_alone_asked_again(
    faulty, cli, write, tmp_path, fault, reason
):
    out, prompts = tmp_path / "answers.csv", write("\r\n".join(PROMPTS), "prompts.txt")
    words = ["probe", "m", "--out", out, "--prompts", prompts, "--samples", 2, "--jobs", 2]
    words += ["--endpoint", faulty.url, "--timeout", 1]
    faulty.faults = {PROMPTS[1]: fault}
    status, _, err = cli(*words)
    assert (status, f"2 more are missing ({reason}: 2 requests)" in err) == (2, True)
    assert pd.read_csv(out).prompt.value_counts().to_dict() == {PROMPTS[0]: 2, f"'{PROMPTS[2]}": 2}

    faulty.faults, faulty.asked = {}, Counter()
    assert cli(*words)[0] == 0
    assert (faulty.asked, len(pd.read_csv(out))) == ({PROMPTS[1]: 2}, 6)
    assert faulty.most_active <= 2
    assert KEY not in err + "".join(file.read_text("utf-8") for file in tmp_path.iterdir())


def test_a_key_that_is_refused_stops_it_and_is_not_repeated(faulty, tmp_path):
    faulty.faults = dict.fromkeys(PROMPTS, 401)
    with pytest.raises(collapsescope.InputError, match="OPENAI_API_KEY") as caught:
        collapsescope.probe("m", out=tmp_path / "a.csv", prompts=PROMPTS, endpoint=faulty.url)
    assert KEY not in str(caught.value)


def test_a_line_that_a_kill_cut_off_is_asked_again_and_no_other(faulty, tmp_path):
    given = {"out": tmp_path / "a.csv", "prompts": PROMPTS, "endpoint": faulty.url}
    first = collapsescope.probe("new", "old", **given).out.read_bytes()
    [journal] = tmp_path.glob(".*.jsonl")
    journal.write_bytes(journal.read_bytes()[:-9])
    faulty.asked.clear()
    assert collapsescope.probe("new", "old", **given).out.read_bytes() == first
    assert faulty.asked.total() == 1


@pytest.mark.parametrize(
    "models", [["7B", "1B"], ["base", "7B"], ["1.9", "1.10"], ["2024-06", "2024-01"], ["13", "7"]]
)
def test_versions_are_audited_in_the_order_given(faulty, tmp_path, models):
    found = collapsescope.probe(*models, out=tmp_path / "a.csv", endpoint=faulty.url, samples=1)
    [run] = read([Source.from_path(found.out)], ReadOptions()).runs
    assert [step.split()[0] for step in run.steps] == models


@pytest.mark.parametrize("title", ["Prompt", "query", "instruction"])
def test_prompts_are_found_under_their_usual_names_and_an_id_is_none(faulty, write, title):
    prompts = write(f"prompt_id,{title}\np1,Name a fruit.\np2,Name a city.\n", "prompts.csv")
    collapsescope.probe("m", out=prompts.with_name("a.csv"), prompts=prompts, endpoint=faulty.url)
    assert set(faulty.asked) == {"Name a fruit.", "Name a city."}


def test_a_file_of_the_users_own_is_not_written_over(write):
    with pytest.raises(collapsescope.InputError, match="exists"):
        collapsescope.probe("m", out=write("step,text\n"))


@needs_models
def test_a_runs_checkpoints_are_sampled_in_order_and_by_the_seed(tmp_path):
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.save_pretrained(tmp_path / "run")
    tiny = GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1, eos_token_id=2)
    for step in (100, 20):
        GPT2LMHeadModel(tiny).save_pretrained(tmp_path / "run" / f"checkpoint-{step}")

    def sampled(name, seed):
        options = {"prompts": PROMPTS, "samples": 3, "max_tokens": 4, "seed": seed}
        return collapsescope.probe(tmp_path / "run", out=tmp_path / name, **options)

    found = sampled("a.csv", 0)
    assert (found.steps, found.answers, found.missing) == (["20", "100"], 18, 0)
    assert sampled("b.csv", 0).out.read_bytes() == found.out.read_bytes()
    assert sampled("c.csv", 1).out.read_bytes() != found.out.read_bytes()
    assert collapsescope.audit(found).to_frame().step.tolist() == [20, 100]


@needs_models
def test_a_real_model_answers_here_and_through_a_real_server(tmp_path):
    options = {"prompts": ["What is the capital of France?"], "samples": 4, "max_tokens": 12}
    local = collapsescope.probe(MODEL, out=tmp_path / "local.csv", **options)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    serve = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL]
    serve += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen(serve) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.5)
            url = f"http://127.0.0.1:{port}/v1"
            served = collapsescope.probe(
                MODEL, out=tmp_path / "served.csv", endpoint=url, **options
            )
        finally:
            server.terminate()
    for found in (local, served):
        texts = pd.read_csv(found.out).text
        assert (len(texts), texts.str.contains("Paris").any()) == (4, True)
