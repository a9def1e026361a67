import numpy as np
import pytest

from features.errors import InputError
from pipelines.deploy.card import Card
from pipelines.deploy.checking import checked_file
from pipelines.deploy.front import Point
from pipelines.deploy.number_type import NumberChoice, choose_number_type, expected_harm

INT8 = NumberChoice("int8", "")


def test_int8_is_kept_when_it_costs_nothing(fragile):
    model, photos, labels = fragile
    folds = [(model, photos[part], labels[part]) for part in np.split(np.arange(60), 2)]
    choice = choose_number_type(folds, photos)
    assert (choice.number_type, choice.trimmed) == ("int8", False)
    assert "60 of 60" in choice.reason


def test_int8_is_repaired_when_a_few_photos_stretch_its_ranges(fragile):
    model, photos, labels = fragile
    calibration = photos.copy()
    calibration[5:8, ..., 1] = 255
    choice = choose_number_type([(model, photos, labels)], calibration)
    assert (choice.number_type, choice.trimmed) == ("int8", True)


def test_a_wider_type_is_chosen_only_if_it_fits(fragile):
    model, photos, labels = fragile
    photos[..., 1] = 255
    choice = choose_number_type([(model, photos, labels)], photos)
    assert choice.number_type == "float16"
    assert "int8 gets 30 of 60" in choice.reason
    bounded = choose_number_type([(model, photos, labels)], photos, max_bytes=100)
    assert bounded.number_type == "int8"
    assert "over the size limit" in bounded.reason


def test_a_ruined_file_is_widened_or_refused(fragile):
    model, photos, _ = fragile
    photos[..., 1] = 255
    point, card = Point("1", model, 1.0), Card(("a", "b"))
    file = checked_file(point, INT8.with_fallbacks(model), photos, card)
    assert (file.number.number_type, file.agreement) == ("float16", 1)
    assert "50.0%" in file.number.reason
    with pytest.raises(InputError, match="wider number type"):
        checked_file(point, [INT8], photos, card)
    with pytest.raises(InputError, match="--max-kb"):
        checked_file(point, [INT8], photos, card, max_bytes=100)


def test_harm_forgives_ties_but_not_missing_numbers():
    expected = np.array([[0.501, 0.499], [0.9, 0.1]])
    assert expected_harm(expected, np.array([[0.4, 0.6], [0.8, 0.2]])) == pytest.approx(0.001)
    assert expected_harm(expected, np.full((2, 2), np.nan)) == 1
