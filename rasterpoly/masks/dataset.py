"""Annotations between a reader and a writer: flat polygons, and the rest as COCO holds it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from rasterpoly.core.flat import Flat

Record = dict[str, Any]
# Names in order, ids and names either way round, or COCO's own records.
Categories = Iterable[str] | Mapping[int, str] | Mapping[str, int] | Iterable[Mapping[str, Any]]


class AnnotationCounts(NamedTuple):
    """The numbers of `annotations` and `images` written, and of annotations `left_out`."""

    annotations: int
    images: int
    left_out: int  # annotations with no area, and in YOLO, crowds


@dataclass(frozen=True)
class Dataset:
    geometry: Flat  # in pixels; a row for each annotation
    annotations: list[Record]  # each has id, image_id and category_id
    images: list[Record]  # id, file_name, width and height
    categories: list[Record]  # id and name, in the order of YOLO's classes
    about: Record = field(default_factory=dict)  # a COCO file's other members, such as licenses
    has_own_ids: bool = False  # of images and categories: they were given, and not counted off
    sources: list[Path] = field(default_factory=list)  # what a YOLO dataset was read from


def is_id(given: object) -> bool:
    return isinstance(given, int | float | str)


def check_fields(annotation: Record, where: str) -> None:
    """Check those that the formats give a meaning to."""
    number, crowd = annotation.get("id"), annotation.get("iscrowd")
    if number is not None and not is_id(number):
        raise ValueError(f"{where} has the id {number!r:.60}, which is no number or text")
    if crowd is not None and not (isinstance(crowd, int | float) and crowd in (0, 1)):
        raise ValueError(f"{where} has the iscrowd {crowd!r:.60}, which is neither 0 nor 1")


def has_ids(given: Any) -> bool:
    """Whether the argument `categories` is more than a list of names."""
    return isinstance(given, Mapping) or any(isinstance(each, Mapping) for each in given)


def categories_from(given: Any) -> list[Record]:
    """Make COCO's records of the argument `categories`."""
    if isinstance(given, Mapping):
        pairs = [each if isinstance(each[0], Integral) else each[::-1] for each in given.items()]
        if all(isinstance(number, Integral) for number, _ in pairs):
            return [{"id": int(number), "name": str(name)} for number, name in sorted(pairs)]
    elif isinstance(given, Iterable) and not isinstance(given, str):
        records = [
            dict(each) if isinstance(each, Mapping) else {"id": number, "name": str(each)}
            for number, each in enumerate(given, 1)
        ]
        if all({"id", "name"} <= each.keys() for each in records):
            return records
    raise TypeError(f"categories must be a list of names, or map ids to names; got {given!r}")


class Register:
    """Images or categories, known by their names. Each keeps the id that it claims, if it can."""

    def __init__(self, records: Iterable[Record], key: str, claims: Iterable[Any] = ()) -> None:
        self.key, self.by_id = key, {each["id"]: dict(each) for each in records}
        self.by_name = {each[key]: each for each in reversed(self.by_id.values())}
        numbers = [each for each in (*self.by_id, *claims) if isinstance(each, Integral)]
        self.last_id = int(max(numbers, default=0))
        self.has_invented = False

    def find(self, name: str, claim: Hashable = None) -> Record | None:
        """Two may share a name, and are then told apart by the claim."""
        claimed = self.by_id.get(claim)
        return claimed if claimed and claimed[self.key] == name else self.by_name.get(name)

    def enter(self, name: str, claim: Hashable = None) -> Record:
        if (record := self.find(name, claim)) is None:
            if claim is None or claim in self.by_id:
                claim = self.last_id = self.last_id + 1
                self.has_invented = True
            record = self.by_id[claim] = self.by_name[name] = {"id": claim, self.key: name}
        return record

    @property
    def records(self) -> list[Record]:
        return list(self.by_id.values())


def with_categories(dataset: Dataset, given: Categories, source: str) -> Dataset:
    """Renumber the categories as the argument has them. Each that is used must be among those."""
    wanted = Register(categories_from(given), "name")
    names = {each["id"]: each["name"] for each in dataset.categories}
    for annotation in dataset.annotations:
        name = names[annotation["category_id"]]
        if (found := wanted.find(name, annotation["category_id"])) is None:
            raise unknown_category(
                f"annotation {annotation['id']} of {source}", name, wanted.records
            )
        annotation["category_id"] = found["id"]
    has_own_ids = dataset.has_own_ids and has_ids(given)
    return replace(dataset, categories=wanted.records, has_own_ids=has_own_ids)


def unknown_category(where: str, category: object, known: list[Record]) -> ValueError:
    listed = ", ".join(each["name"] for each in known[:8])
    if len(known) > 8:
        listed += ", …"
    return ValueError(
        f"{where} has the category {category!r}, which is not among {listed or 'any'}"
    )
