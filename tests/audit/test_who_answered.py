"""An audit takes as true only the answers of whoever it asks."""

import pickle

import numpy as np
import pytest
from support import Expert, blobs, never, only_known

from skactive import AgnosticSelectiveSampler
from skactive.audit import certify_labels, evaluate, stored_certificate, verify_labels
from skactive.oracles import LabelStore, PanelOracle

X, Y = blobs(300, gap=5)
IDS = np.arange(len(Y))
CHEAP = np.where(IDS % 4 == 0, 1 - Y, Y)


def fitted(oracle, known=None):
    model = AgnosticSelectiveSampler(oracle=oracle, max_queries=120, random_state=0)
    return model.fit(X, known, sample_id=IDS)


def certify(model):
    return certify_labels(model, X, max_error=0.05, sample_id=IDS, random_state=0)


def model_store(path, labels=CHEAP, name="small", **options):
    return LabelStore(path, Expert(labels), labeler=name, by_model=True, **options)


@pytest.mark.parametrize("stores", ["none", "one", "two"])
def test_another_oracles_answers_are_only_suggestions(stores, tmp_path):
    cheap, expert = Expert(CHEAP), Expert(Y)
    if stores == "one":
        cheap, expert = model_store(tmp_path / "a.db"), LabelStore(tmp_path / "a.db", expert)
    if stores == "two":
        cheap, expert = LabelStore(tmp_path / "a.db", cheap), LabelStore(tmp_path / "b.db", expert)
    model = fitted(cheap).set_params(oracle=expert)
    assert np.mean(model.transduction_ != Y) > 0.05
    certificate = certify(model)
    assert np.mean(certificate.labels != Y) <= 0.05 and certificate.agreement_with is None
    result = evaluate(model, X, n_samples=300, sample_id=IDS, random_state=0)
    assert result.accuracy.estimate == pytest.approx(np.mean(model.predict(X) == Y))


@pytest.mark.parametrize("is_refitted", [False, True])
def test_the_answers_of_an_interrupted_fit_do_not_pass_for_the_next_oracles(is_refitted):
    cheap = Expert(CHEAP)

    def failing(rows, sample_id):
        if len(cheap.asked) > 80:
            raise ConnectionError
        return cheap(rows, sample_id)

    model = AgnosticSelectiveSampler(oracle=failing, random_state=0)
    with pytest.raises(ConnectionError):
        model.fit(X, sample_id=IDS)
    model.set_params(oracle=Expert(Y), max_queries=130)
    model = model.fit(X, sample_id=IDS) if is_refitted else model.interrupted_run_.finish()
    assert np.mean(certify(model).labels != Y) <= 0.05 < np.mean(model.transduction_ != Y)


def test_the_same_labeler_is_not_asked_twice_in_a_later_process(tmp_path):
    expert = Expert(Y)
    model = pickle.loads(pickle.dumps(fitted(expert)))
    certify(model)
    assert len(set(model.oracle.asked)) == len(model.oracle.asked)

    model = fitted(LabelStore(tmp_path / "a.db", lambda rows, sample_id: Y[sample_id], labeler="a"))
    model = pickle.loads(pickle.dumps(model.set_params(oracle=None)))
    colleague = Expert(Y)
    certify(model.set_params(oracle=LabelStore(tmp_path / "a.db", colleague, labeler="b")))
    assert not set(colleague.asked) & set(model.queried_indices_)


def test_a_statement_against_a_model_says_so_and_holds_for_nobody_else(tmp_path):
    path = tmp_path / "a.db"
    model = fitted(model_store(path))
    assert certify(model).agreement_with == "small"
    assert stored_certificate(model_store(path), X, sample_id=IDS).agreement_with == "small"
    assert stored_certificate(LabelStore(path), X, sample_id=IDS) is None
    assert "agreement with the model small" in str(evaluate(model, X, sample_id=IDS))
    larger = certify(model.set_params(oracle=model_store(path, Y, "large")))
    assert larger.agreement_with == "large" and np.mean(larger.labels != Y) <= 0.05


def test_a_persons_answer_overrules_a_models(tmp_path):
    cheap, expert = model_store(tmp_path / "a.db"), LabelStore(tmp_path / "a.db", Expert(Y))
    cheap(X[:9], sample_id=IDS[:9])
    assert expert.get_y([0, 1]).tolist() == [None, None]
    assert expert(X[:1], sample_id=[0]) == [Y[0]]
    cheap.update({4: Y[4]})
    assert cheap.get_y([0, 4, 8]).tolist() == [Y[0], Y[4], CHEAP[8]]
    said = [(entry["labeler"], entry["by_model"]) for entry in cheap.history()]
    assert said == [("small", True)] * 9 + [(None, False)] * 2
    assert fitted(cheap, only_known(Y, [8])).transduction_[[0, 4, 8]].tolist() == list(Y[[0, 4, 8]])


def test_the_ceiling_counts_the_answers_of_models_and_people_together(tmp_path):
    model_store(tmp_path / "a.db")(X, sample_id=IDS)
    store = LabelStore(tmp_path / "a.db", Expert(Y), max_queries=len(Y) + 15)
    assert fitted(store).n_queries_ == 15
    store.max_queries += 5
    assert not verify_labels(CHEAP, X=X, oracle=store, sample_id=IDS).is_complete
    assert len(store.oracle.asked) == 20


def test_a_panel_with_a_model_in_it_does_not_pass_for_a_person(tmp_path):
    panel = PanelOracle({"ann": Expert(Y), "small": model_store(tmp_path / "model.db")})
    store = LabelStore(tmp_path / "a.db", panel)
    store(X[:5], sample_id=IDS[:5])
    assert all(entry["by_model"] for entry in store.history() if entry["event"] == "answer")


def test_a_model_needs_a_name(tmp_path):
    with pytest.raises(ValueError, match="model's name"):
        LabelStore(tmp_path / "a.db", never, by_model=True)
