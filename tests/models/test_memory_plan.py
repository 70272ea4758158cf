import json
from dataclasses import replace

import pytest
from asking import ask, tangle, user
from made_models import LARGE, Shape, write_hollow, write_tiny

from pytest_rageval.cli import main
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.models import fits_card, fitting_workers
from pytest_rageval.models.header import read_header
from pytest_rageval.models.llama import engine, machine, planner
from pytest_rageval.models.llama.context import LlamaContext, Weights
from pytest_rageval.models.llama.footprint import MIB, Sizer
from pytest_rageval.models.llama.layout import Layout
from pytest_rageval.models.roles import Roles

GIB = 2**30


@pytest.fixture
def hollow(tmp_path):
    return lambda name: write_hollow(tmp_path / f"{name}.gguf", LARGE[name])


@pytest.fixture
def plan(capsys):
    def run(*words):
        assert main(["plan", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def accounted(gpu, path, layout):
    weights = Weights(path, layout, gpu.handle, dry=True)
    return gpu.accounted(LlamaContext(weights, layout, threads=lambda: 1))


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize("tokens", [4096, 32768])
def test_the_prediction_matches_llama_cpps_own_accounting(hollow, card, plan, name, tokens):
    path, gpu = hollow(name), card(24 * GIB)
    found = plan(path, "--vram", "6GB", "--context", tokens)
    layout = Layout(found["n_gpu_layers"], found["slots"], found["context"])
    layout = replace(layout, host_experts=found["host_experts"])
    real, usable = accounted(gpu, path, layout), 6 * GIB - planner.MARGIN
    without_a_card = Sizer(read_header(path), None).footprint(layout).device.total
    print(f"{name} {tokens}: {layout}, of {found['layers']} layers")
    print(f"  MiB {real / MIB:.0f}, {found['device_bytes'] / MIB:.0f}, {without_a_card / MIB:.0f}")
    assert found["device_bytes"] == pytest.approx(real, rel=0.001)
    assert without_a_card == pytest.approx(real, rel=0.03)
    assert real <= usable
    if layout.gpu_layers < found["layers"]:
        assert accounted(gpu, path, replace(layout, gpu_layers=layout.gpu_layers + 1)) > usable
    if layout.host_experts:
        assert accounted(gpu, path, replace(layout, host_experts=layout.host_experts - 1)) > usable


def test_experts_stay_on_the_host_before_any_layer_does(hollow, plan, capsys):
    path = hollow("30B-experts")
    found = plan(path)
    assert (found["n_gpu_layers"], found["host"]["kv"]) == (49, 0)
    assert 24 < found["host_experts"] < 48
    main(["plan", str(path)])
    assert f"experts of {found['host_experts']} layers" in capsys.readouterr().out
    assert fits_card(Settings(model=str(path))).startswith("no, the experts")
    tight = plan(path, "--vram", "2GB", "--context", "16k")
    assert (0 < tight["n_gpu_layers"] < 49, tight["host_experts"]) == (True, 48)
    for words in (["--vram", "24GB"], ["--gpu-layers", 12], ["--set", "exact=true"]):
        assert plan(path, *words)["host_experts"] == 0


@pytest.mark.parametrize("claims", [None, GIB], ids=["planned", "stepped down"])
def test_a_model_runs_with_experts_on_the_host(opened, card, tmp_path, claims):
    shape = Shape("qwen3moe", layers=4, width=256, inner=256, experts=64)
    path, requests = write_tiny(tmp_path / "experts.gguf", shape), tangle(seed=3, count=4)
    expected = ask(opened(path, slots=2), requests)
    gpu = card(32 * MIB, claims=claims or 32 * MIB + planner.MARGIN)
    model = opened(path, slots=2)
    assert [one.text[:1] for one in ask(model, requests)] == [one.text[:1] for one in expected]
    info = model.info()
    assert (info.engine["gpu_layers"], bool(info.warnings)) == (5, bool(claims))
    assert 0 < info.engine["host_experts"] < 4
    assert f"experts of {info.engine['host_experts']} on CPU" in info.placement
    assert 12 * MIB < gpu.used <= 32 * MIB


def test_a_quantised_kv_cache_is_offered_and_never_chosen(hollow, plan):
    words = [hollow("8B-Q4_K_M"), "--context", "14k"]
    offered, taken = plan(*words), plan(*words, "--set", "kv_type=q8_0")
    assert (offered["kv_type"], offered["n_gpu_layers"] < 33) == ("f16", True)
    assert "kv_type=q8_0, 33 of 33 layers" in offered["notes"][0]
    assert taken["n_gpu_layers"] == 33


def test_the_budget_never_passes_what_is_free(hollow, card, plan):
    card(4 * GIB)
    found = plan(hollow("8B-Q4_K_M"))
    assert found["device_bytes"] + found["margin_bytes"] <= found["budget_bytes"] == 4 * GIB


def test_a_mac_plans_for_what_metal_offers_out_of_one_memory(hollow, card, plan, monkeypatch):
    card(24 * GIB, name="Apple M3 Max")
    path = hollow("14B")
    monkeypatch.setattr(machine, "free_host_memory", lambda: 30 * GIB)
    roomy = plan(path)
    assert (roomy["n_gpu_layers"], roomy["budget_bytes"], roomy["warnings"]) == (41, 24 * GIB, [])
    assert plan(path, "--vram", "6GB")["n_gpu_layers"] < 41
    monkeypatch.setattr(machine, "free_host_memory", lambda: 6 * GIB)
    tight = plan(path)
    assert (tight["slots"], roomy["slots"] > 1) == (1, True)
    assert "6.00 GiB is free" in tight["warnings"][0]


def test_a_mac_gives_up_sequences_before_layers(hollow):
    sizer = Sizer(read_header(hollow("8B-Q4_K_M")), None)

    def planned(name, tokens):
        room = planner.Room(machine.Gpu(name, 0, None), 10 * GIB + 2 * GIB // 3, 64 * GIB)
        found = planner.make_plan(sizer, Settings(), room, tokens)
        assert found.footprint.device.total <= room.usable
        return found

    mac, other = planned("Apple M2", 32768), planned("GeForce", 32768)
    assert (mac.layout.gpu_layers, other.layout.sequences) == (33, 24)
    assert 1 < mac.layout.sequences < 24
    one_layer = 128 * MIB
    copies = (mac.footprint.device.compute - other.footprint.device.compute) / one_layer
    assert copies == pytest.approx(mac.layout.sequences, abs=0.2)


def test_explicit_layers_and_slots_win(hollow, plan):
    found = plan(hollow("14B"), "--gpu-layers", 99, "--slots", 5)
    assert (found["n_gpu_layers"], found["slots"]) == (41, 5)
    assert "more than" in found["warnings"][0]
    assert plan(hollow("14B"), "--slots", 8)["n_gpu_layers"] < plan(hollow("14B"))["n_gpu_layers"]


def test_the_plan_is_explained_in_words(hollow, capsys):
    assert main(["plan", str(hollow("8B-Q8_0")), "--context", "2000"]) == 0
    text = capsys.readouterr().out
    for part in ("/33 layers on GPU", "of 2048 tokens", "margin", "One more layer", "no GPU here"):
        assert part in text
    assert main(["plan", str(hollow("8B-Q8_0")), "--context", "1M"]) == 2
    assert "--context 131072" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--vram=6", "--context=0", "--slots=0", "--gpu-layers=x"])
def test_a_bad_flag_says_what_is_expected(capsys, flag):
    with pytest.raises(SystemExit):
        main(["plan", flag])
    assert "expected" in capsys.readouterr().err


@pytest.mark.real_model
def test_a_real_model_runs_split_under_a_hard_cap(opened, tiny_model, card):
    gpu = card(96 * MIB, claims=96 * MIB + planner.MARGIN)
    model = opened(tiny_model, slots=2)
    requests = [user(f"What is the capital of {country}?", 8) for country in ("France", "Italy")]
    model.expect(requests, [])
    paris, rome = ask(model, requests)
    info = model.info()
    assert ("Paris" in paris.text, "Rome" in rome.text) == (True, True)
    assert 0 < info.engine["gpu_layers"] < 31
    assert (info.engine["device"], info.promise, list(info.warnings)) == ("Pretend", "none", [])
    assert info.placement == f"{info.engine['gpu_layers']}/31 layers on GPU, 2 slots"
    assert 88 * MIB < gpu.peak <= 96 * MIB
    model.close()
    assert gpu.used == 0


@pytest.mark.real_model
def test_it_steps_down_when_the_card_has_less_than_it_says(opened, tiny_model, card, tmp_path):
    card(100 * MIB, claims=6 * GIB)
    request = user("What is the capital of France?", 8)
    model = opened(tiny_model, cache_dir=tmp_path)
    assert "Paris" in ask(model, [request])[0].text
    (warning,) = model.info().warnings
    assert "Memory ran out with 31 GPU layers" in warning
    assert 0 < model.info().engine["gpu_layers"] < 31
    model.close()
    model = opened(tiny_model, cache_dir=tmp_path)
    assert ask(model, [request])[0].cached
    model.close()
    with pytest.raises(RagevalError, match="does not fit in memory with 31 GPU layers"):
        ask(opened(tiny_model, gpu_layers=31), [request])


@pytest.mark.parametrize("name", ["window-f32", "hybrid"])
def test_slots_on_a_card_give_the_cpus_replies(opened, made, card, name):
    requests = tangle(seed=3, count=10)
    expected = ask(opened(made(name)), requests)
    card(GIB)
    replies = ask(opened(made(name), slots=3, gpu_layers=3), requests)
    assert [reply.text[:2] for reply in replies] == [reply.text[:2] for reply in expected]


def test_two_models_take_turns_on_a_card(opened, made, card):
    gpu, requests = card(GIB), tangle(seed=3, count=4)
    models = [opened(made()), opened(made("k-quant"))]
    turns = []
    for model in models * 2:
        assert gpu.used == 0
        turns.append((ask(model, requests), model.info(), gpu.used))
        assert gpu.used > 0
        model.close()
    assert turns[:2] == turns[2:]


def test_a_judge_that_is_opened_late_is_planned_for_the_whole_card(made, card):
    card(planner.MARGIN + 32 * MIB)
    roles = Roles(Settings(model=str(made()), judge=str(made("k-quant")), threads=1))
    for role in ("model", "judge"):
        assert list(roles.stream(role, [user("q")]))
        assert roles.info(role)["engine"]["gpu_layers"] == 3
    roles.close()


@pytest.mark.parametrize(
    ("capacity", "claims", "stay"),
    [(2 * GIB, None, True), (planner.MARGIN + 32 * MIB, None, False), (None, 2 * GIB, False)],
    ids=["both fit", "one fits", "the card claims room for both"],
)
def test_a_model_and_a_judge_stay_loaded_if_both_fit(
    made, card, monkeypatch, capacity, claims, stay
):
    gpu, loaded = card(capacity or claims, claims=claims), []
    monkeypatch.setattr(engine, "Weights", lambda *words: loaded.append(1) or Weights(*words))
    roles = Roles(Settings(model=str(made()), judge=str(made("k-quant")), threads=1))
    assert roles["model"] and roles["judge"]
    for turn in range(5):
        for role in ("judge", "model"):
            assert list(roles.stream(role, [user(f"q{turn}")]))
            gpu.capacity = capacity or gpu.peak
            assert not roles.info(role)["warnings"]
    assert len(loaded) == 2 if stay else len(loaded) >= 10
    roles.close()


def test_exact_mode_holds_on_a_split_model(opened, made, card):
    card(GIB)
    requests = tangle(seed=6, count=10)
    forward = ask(opened(made("k-quant"), exact=True, gpu_layers=2), requests)
    backward = ask(opened(made("k-quant"), exact=True, gpu_layers=2), requests[::-1])
    assert forward == backward[::-1]


def test_the_plan_follows_the_longest_prompt_and_the_workers(opened, made, card):
    card(24 * GIB)

    def slots(length, workers=1):
        model = opened(made(), workers, vram=2 * planner.MARGIN + 64 * MIB)
        model.expect([user("q")], [length])
        return model.info().engine["slots"]

    assert slots(131072) < slots(16384) == 16
    assert slots(16384, workers=2) < 16


def test_host_memory_limits_slots_and_then_refuses(hollow):
    sizer = Sizer(read_header(hollow("8B-Q4_K_M")), None)

    def on_cpu(free):
        return planner.make_plan(sizer, Settings(), planner.Room(None, 0, free), 2048)

    assert on_cpu(64 * GIB).layout.slots > on_cpu(6 * GIB).layout.slots > 1
    assert (on_cpu(6 * GIB).warnings, on_cpu(2 * GIB).layout.slots) == ((), 1)
    assert "may be very slow" in on_cpu(2 * GIB).warnings[0]
    with pytest.raises(RagevalError, match="host memory beside the weights"):
        on_cpu(100 * MIB)


def test_a_gpu_that_the_build_cannot_use_gets_advice(opened, made, monkeypatch):
    monkeypatch.setattr(machine.shutil, "which", lambda name: name == "nvidia-smi")
    [advice] = opened(made()).info().warnings
    assert "whl/cu124" in advice and "nvidia-cublas-cu12" in advice
    assert not opened(made(), gpu_layers=0).info().warnings


def test_auto_picks_the_workers_that_fit(hollow, card, monkeypatch):
    settings = Settings(model=str(hollow("8B-Q4_K_M")))
    for cores, memory, workers in [(2, 64, 1), (32, 256, 8), (32, 16, 2), (32, 1, 1)]:
        monkeypatch.setattr(machine, "cores", lambda n=cores: n)
        monkeypatch.setattr(machine, "free_host_memory", lambda n=memory: n * GIB)
        assert fitting_workers(settings) == workers
    monkeypatch.setattr(machine, "free_host_memory", lambda: 256 * GIB)
    card(6 * GIB)
    assert fitting_workers(settings) == 1
