"""Run these with `pytest`. They call the functions directly, without Wasm."""

from functions import Config, add, split


def test_each_word_counts_once() -> None:
    assert list(split(" To be\tor ", Config())) == [("To", 1), ("be", 1), ("or", 1)]


def test_words_can_be_lowered() -> None:
    assert list(split("ÜBER", Config(lowercase=True))) == [("über", 1)]


def test_counts_add_up() -> None:
    assert add(2, 3) == 5
