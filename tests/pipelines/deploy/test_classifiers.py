import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from features.errors import InputError
from features.fusion import ParallelPriorityFusion
from pipelines.deploy.classifiers import bound_neighbours, classifier_model, classifier_scores
from pipelines.deploy.conversion import convert

HEADS = {
    "nearest": lambda: KNeighborsClassifier(1),
    "cubic_svm": lambda: SVC(kernel="poly", degree=3, coef0=1, gamma="auto"),
}


def overlapping(classes, rows=900, seed=0):
    """Pixels [rows, 1, 8, 3] of classes so mixed that many answers, and some votes, are close."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    values = 128 + 12 * rng.normal(size=(classes, 24))[labels] + 25 * rng.normal(size=(rows, 24))
    return values.clip(0, 255).astype(np.uint8).reshape(rows, 1, 8, 3), labels


def run_in_litert(content, pixels):
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    for photo in pixels:
        interpreter.set_tensor(source["index"], photo[None])
        interpreter.invoke()
        yield interpreter.get_tensor(result["index"])[0]


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(
    ("classes", "scaler"), [(2, MinMaxScaler), (3, StandardScaler), (9, StandardScaler)]
)
def test_the_file_answers_as_scikit_learn_does(head, classes, scaler, tmp_path):
    pixels, labels = overlapping(classes)
    # Columns from 1e-5 to 1e4 in size, some far from zero for their spread, and one dead.
    sizes = 2.0 ** np.linspace(-22, 3, 24).round().astype(np.float32) * (np.arange(24) != 5)
    photos = keras.Input((1, 8, 3))
    raw = keras.layers.Flatten()(photos) + np.float32([0, 2048] * 12)
    backbone = keras.Model(photos, keras.ops.abs(keras.ops.abs(raw) * sizes))
    features, columns = np.array(backbone(pixels.astype(np.float32))), np.arange(23, 1, -1)
    pipeline = make_pipeline(scaler(), HEADS[head]()).fit(features[:300, columns], labels[:300])
    expected = pipeline.predict(features[300:, columns])

    keras.Sequential([backbone, classifier_model(pipeline, columns, 24)]).save(tmp_path / "m.keras")
    model = keras.models.load_model(tmp_path / "m.keras")
    probabilities = np.array(list(run_in_litert(convert(model, "float16", pixels), pixels[300:])))
    assert np.mean(probabilities.argmax(axis=1) == expected) >= 0.995
    confidence, right = probabilities.max(axis=1), expected == labels[300:]
    assert confidence[right].mean() > confidence[~right].mean() + 0.03


def test_tied_votes_go_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    features, unseen = rng.normal(size=(2, 400, 6))
    pipeline = make_pipeline(StandardScaler(), HEADS["cubic_svm"]())
    pipeline.fit(features, np.arange(400) % 6)
    scores = classifier_scores(pipeline, unseen)
    undecided = scores.max(axis=1) < 0
    assert undecided.sum() > 50
    assert np.mean((scores.argmax(axis=1) == pipeline.predict(unseen))[undecided]) > 0.98


@pytest.mark.parametrize("head", HEADS)
def test_fusion_and_selectors_become_one_selection(head):
    pixels, labels = overlapping(3)
    features, names = pixels.reshape(-1, 24).astype(float), np.array(["rust", "healthy", "scab"])
    steps = ParallelPriorityFusion(), MinMaxScaler(), SelectKBest(k=8), StandardScaler()
    pipeline = make_pipeline(*steps, HEADS[head]()).fit(features[:300], names[labels[:300]])
    answers = pipeline.classes_[classifier_scores(pipeline, features).argmax(axis=1)]
    assert np.mean(answers == pipeline.predict(features)) >= 0.995


def test_stored_neighbours_are_bounded_and_rare_classes_keep_theirs():
    features, labels = np.arange(103.0)[:, None], np.array([7] * 100 + [9] * 3)
    pipeline = make_pipeline(StandardScaler(), HEADS["nearest"]()).fit(features, labels)
    bounded = bound_neighbours(pipeline, limit=10)
    assert (bounded[-1].n_samples_fit_, pipeline[-1].n_samples_fit_) == (10, 103)
    assert bounded[-1].kneighbors(bounded[0].transform(features[100:]))[0].max() == 0
    assert bounded.predict([[0], [101]]).tolist() == [7, 9]
    assert bound_neighbours(pipeline, limit=103) is pipeline


@pytest.mark.parametrize(
    "steps", [[KNeighborsClassifier(3)], [SVC()], [PCA(2), KNeighborsClassifier(1)]]
)
def test_other_pipelines_are_refused(steps):
    pixels, labels = overlapping(2, rows=20)
    with pytest.raises(InputError, match="can be exported"):
        classifier_model(make_pipeline(*steps).fit(pixels.reshape(20, -1), labels))
