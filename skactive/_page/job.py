"""What the page needs from a job, and the terms that the two share."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, NamedTuple

from skactive._record.record import Record

_LONGEST_NAME = 200


class Refusal(Exception):
    """A request that cannot be met, with a reason for the person at the page."""


class Field(NamedTuple):
    name: str
    text: str
    is_picture: bool = False


class Person(NamedTuple):
    """Someone at the page. `browser` tells apart two people who gave the same name."""

    name: str
    browser: str


class Job(ABC):
    """The rows that are being labelled, and the goal of that work. Rows go by their ids."""

    record: Record
    ids: Collection  # the rows that the job can show
    given_classes: list  # those that the user listed, which come first and in this order
    fingerprints: dict | None = None  # of the rows, unless the record knows them
    overlap = 0.0  # the share of the rows that go to a second person
    has_tags = False  # whether an answer is a tuple of any number of the classes
    can_add_classes = True
    can_rename_classes = True

    @abstractmethod
    def show(self, row_id: Any) -> list[Field]: ...

    @abstractmethod
    def status(self) -> dict[str, Any]:
        """Return the title, the stage, and whatever else the job knows of its progress."""

    @abstractmethod
    def act(self, action: str, value: Any) -> None:
        """Do what one of the page's buttons says."""

    def classes(self) -> list:
        given = (self.record.name_now(label) for label in self.given_classes)
        listed = dict.fromkeys([*given, *self.record.labels_in_use()])
        return [label for label in listed if label is not None]

    def is_final(self, row_id: Any) -> bool:
        """Return whether the row's answer has been used, and no change could reach its user."""
        return False

    def likeliest(self, row_id: Any) -> list:
        """Return the classes, the likeliest for this row first."""
        return []

    def suggestion(self, row_id: Any) -> Any:
        """Return the label that people are asked to confirm for this row, or None."""
        return None

    def doubts(self) -> dict:
        """Return the model's label for the answers that it doubts, the most doubted first."""
        return {}

    def name_of(self, row_id: Any) -> str | None:
        """Return the id by which people know a row, if it has one and does not show it itself."""
        return None

    def file_labels(self) -> dict:
        """Return by id the labels that came with the rows. It is one object until they change."""
        return {}

    def texts(self, ids: list) -> list[str]:
        """Return the text by which each of these rows can be found."""
        return [" ".join(field.text for field in self.show(each)) for each in ids]

    def picture(self, row_id: Any, field: int) -> bytes | None:
        return None

    def quality(self) -> dict[str, Any]:
        raise Refusal("That is for the program to measure.")

    def downloads(self) -> list[list[str]]:
        """Return what `download` takes, each with its description."""
        return []

    def download(self, what: str) -> tuple[str, bytes]:
        """Return a file's name and content."""
        raise Refusal("There is nothing to download here.")


def message_card(mark: str, heading: str, *paragraphs: str) -> dict[str, Any]:
    """Describe the card that shows in place of a row. The page polls faster while it is "busy"."""
    return {"mark": mark, "heading": heading, "text": list(paragraphs)}


def read_name(text: str) -> str:
    """Return the name of a person or a class, without stray spaces."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not 0 < len(name) <= _LONGEST_NAME:
        raise Refusal(f"A name needs from 1 to {_LONGEST_NAME} characters.")
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in name):
        raise Refusal("A name cannot hold control characters.")
    return name
