"""Every example in the manual runs, and its links and flags exist.

A page's code blocks run in order, in a folder of small files with the names that the examples use.
A command must exit with 0, unless its line ends in `# exits with N`.
"""

import hashlib
import json
import random
import re
import shlex
import shutil
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import dkps_core as dkps
from dkps_app import example
from dkps_app.cli import COMMANDS, main
from dkps_core.distillation import experiment
from docs import command_table
from tests import tiny_models
from tests.chat_server import WORDS, babble, chat_server
from tests.conftest import ROOT, need
from tests.embedding_support import embedding_server

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# By how each block begins.
NOT_RUN = {
    "make run": "it installs the project, and runs these tests",
    "python3 -m venv": "it installs torch",
    "files ─read→": "a diagram",
    "app.py, pages/": "a list of folders",
    "last-opened": "a list of files",
}
PROGRAMS = ("bash", "cat", "date", "git", "mkdir", "rm")  # all that an example can start
PROMPTS = [f"Describe something {word}." for word in WORDS[:12]]
# Hands the arguments to this process, which has the library loaded, and waits for the exit status.
FORWARD_DKPS = """
set -e
exec 3>&1 1>&2
dkps() { printf '%q ' "$@" >&3; echo >&3; read -r status; return "$status"; }
"""
FIRST_CHECKOUT = """
rm -r runs
git init -q --bare ../origin && git init -q && git remote add origin ../origin
git config push.default current
"""

each_page = partial(pytest.mark.parametrize, "page", ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [token for token in tokens if token.type in ("fence", "code_block")]


def examples(page):
    return [block for block in blocks(page) if not block.content.startswith(tuple(NOT_RUN))]


def answers(*models, queries=PROMPTS, replicates=1, seed=0):
    rng = random.Random(seed)
    rows = [
        (model, query, babble(model, query, rng) + ".")
        for model in models
        for query in queries
        for _ in range(replicates)
    ]
    return pd.DataFrame(rows, columns=["model", "query", "response"])


def write_responses(folder):
    models = [f"model-{letter}" for letter in "abcdef"]
    many = [f"Name {j} things." for j in range(150)]  # enough to show that a score has held
    tables = {
        "responses.csv": answers(*models, replicates=3),
        "more.jsonl": answers("model-g"),
        "new-model.csv": answers("new-model", replicates=3),
        "old.csv": answers("alpha", replicates=3),
        "new.csv": answers("beta", replicates=3),
        "baseline.jsonl": answers("alpha", queries=many).assign(score=1),
        "new.jsonl": answers("alpha", queries=many, seed=1).assign(score=1),
        "builds.csv": pd.concat(
            answers("alpha", queries=many[:20], seed=build).assign(build=build)
            for build in range(1041, 1045)
        ),
        "results/responses.csv": answers(*models[:2], "broken-model"),
        "scores.csv": pd.DataFrame({"model": models[:5], "win_rate": [0.1, 0.5, 0.3, 0.8, 0.6]}),
    }
    for at in range(3):
        tables[f"runs/2020-01-0{at + 1}.jsonl"] = answers("alpha", replicates=2, seed=at)
        tables[f"logs/{at}.csv"] = answers(models[at], queries=many[at:60:3])
    for name, table in tables.items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        if path.suffix == ".csv":
            table.to_csv(path, index=False)
        else:
            table.to_json(path, orient="records", lines=True)
    (folder / "prompts.txt").write_text("\n".join(PROMPTS))
    responses = dkps.read_responses(folder / "responses.csv")
    dkps.embed(responses, embedder="quick").save(folder / "run.dkps")


def write_white_box_inputs(folder):
    rng = np.random.default_rng(0)
    for name in ("teacher", "student"):
        np.savez(folder / f"{name}.npz", F=rng.normal(size=(20, 2)), G=rng.normal(size=(5, 2)))
    for seed, name in enumerate(("openai-community/gpt2", "distilbert/distilgpt2")):
        tiny_models.save_model(folder / name, seed=seed)  # a folder goes before the Hub's name
        (folder / f"{'ab'[seed]}.txt").write_text(tiny_models.text(seed))
    features, species, colour = rng.normal(size=(60, 3)), np.arange(60) % 4, np.arange(60) % 3
    np.savez(folder / "birds.npz", features=features, labels=species, concepts=colour)
    birds = pd.DataFrame(features, columns=["wing", "beak", "tail"])
    birds.assign(species=species, colour=colour).to_csv(folder / "birds.csv", index=False)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    shutil.copytree(ROOT / "data" / "lesson", folder / "data" / "lesson")
    demo = dkps.load_study(ROOT / "data" / "fisher.dkps")
    demo.select(queries=demo.queries[::4], replicates=3).save(folder / "data" / "fisher.dkps")
    write_responses(folder)
    write_white_box_inputs(folder)
    published = hashlib.sha256((folder / "responses.csv").read_bytes()).hexdigest()
    (folder / "data" / "examples").mkdir()
    for name in example.EXAMPLES:
        listed = json.dumps([{"file": "responses.csv", "sha256": published}])
        (folder / "data" / "examples" / f"{name}.json").write_text(listed)
    return folder


@contextmanager
def file_server(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def shell(inputs, tmp_path, monkeypatch):
    """Runs a script in a clone of the inputs, with no network, browser or long training."""
    (tmp_path / "bin").mkdir()
    for program in PROGRAMS:
        need(path := shutil.which(program), program)
        (tmp_path / "bin" / program).symlink_to(path)
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    monkeypatch.setenv("EXAMPLE_KEY", "not-a-real-key")
    monkeypatch.setattr(example, "ROOT", inputs)
    monkeypatch.setattr("huggingface_hub.snapshot_download", Mock(side_effect=OSError("offline")))
    monkeypatch.setattr("dkps_core.plots.image_files._browser", Mock())
    monkeypatch.setattr("kaleido.calc_fig_sync", Mock(return_value=b"figure"))
    monkeypatch.setattr("dkps_app.report.travel._STOPS", {})  # the fewest stops for its sliders
    train = experiment._train
    monkeypatch.setattr(
        experiment, "_train", lambda task, *rest: train(replace(task, steps=2), *rest)
    )
    with chat_server() as chat, embedding_server() as embeddings, file_server(inputs) as mirror:
        monkeypatch.setenv(example.MIRROR, mirror)
        variables = {"PATH": str(tmp_path / "bin"), "ENDPOINT": chat.url, "MODEL": "alpha"}
        variables["GITHUB_STEP_SUMMARY"] = "summary.md"

        def run(script):
            server = embeddings if "dkps embed" in script else chat
            address = r'(?<=--endpoint )[^\s"]+|(?<=endpoint = ")[^"]+'
            run_bash(re.sub(address, server.url, script), variables)

        yield run


def run_bash(script, variables):
    script = re.sub(r"(?m)# exits with (\d+)$", r"&& exit 99 || [ $? -eq \1 ]", script)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-c", FORWARD_DKPS + script], env=variables, **pipes) as bash:
        for line in bash.stdout:
            result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
            print(f"$ dkps {line}{result.output}exit status {result.exit_code}")
            print(result.exit_code, file=bash.stdin, flush=True)
    assert bash.returncode == 0, script


def as_script(block):
    """The shell commands that a block holds, or that use it as their file."""
    code = block.content
    match block.info:
        case "sh":
            return code
        case "console":
            return re.sub(r"(?m)^\$ ", "", code)
        case "yaml":
            steps = re.findall(r"(?m)^[ -]*run: (.*)", code)
            assert steps
            return "\n".join([FIRST_CHECKOUT] * ("actions/checkout" in code) + steps)
        case "csv":
            use = "dkps embed block.csv --embedder words --out block.dkps"
        case "toml":
            use = "dkps collect --systems block.toml --queries prompts.txt --replicates 1"
            use += " --out block.jsonl"
        case _:
            pytest.fail(f"Give this block a language that is run, or list it in NOT_RUN:\n{code}")
    return f"cat > block.{block.info} <<'END'\n{code}END\n{use}"


@pytest.mark.slow
@each_page([page for page in MANUAL if examples(page)])
def test_the_examples_run(page, shell):
    names = {}
    for block in examples(page):
        if block.info == "python":
            exec(block.content, names)
        else:
            shell(as_script(block))


@pytest.mark.parametrize(
    "script", ["dkps nothing", "dkps --version  # exits with 1", "pip install dkps\ndkps --version"]
)
def test_a_wrong_example_would_fail(script, tmp_path):
    need(bash := shutil.which("bash"), "bash")
    (tmp_path / "bash").symlink_to(bash)
    run_bash("dkps --version", {"PATH": str(tmp_path)})
    with pytest.raises(AssertionError):
        run_bash(script, {"PATH": str(tmp_path)})


def test_each_block_that_is_not_run_still_exists():
    found = [block.content for page in MANUAL for block in blocks(page)]
    assert [start for start in NOT_RUN if not any(code.startswith(start) for code in found)] == []


@each_page(MANUAL)
def test_the_flags_in_the_text_exist(page):
    commands = [main.get_command(click.Context(main), name) for name in COMMANDS]
    options = [option for command in commands for option in command.params]
    known = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", prose)) <= {*known, "--help"}


def test_the_table_of_commands_is_current():
    assert command_table.table() in command_table.PAGE.read_text("utf-8"), "run `make docs`"


@each_page([*MANUAL, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs" / "measured").glob("*.md"))])
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], file
