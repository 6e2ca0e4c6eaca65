"""The options that divide time for flows."""

from collections.abc import Sequence
from typing import TypedDict

from pydantic import ValidationError

from wayline.errors import SettingsError
from wayline.flows.categories import Category
from wayline.flows.settings import TimeSlots
from wayline.flows.slots import TimeDivision


class Timing(TypedDict, total=False):
    window: str | None
    """Such as '15m', '1h', '1d' (the default) or '1w'; None leaves time undivided."""
    offset: str
    categories: Sequence[Category]


def division(timezone: str, timing: Timing) -> TimeDivision:
    if unknown := set(timing) - set(Timing.__annotations__):
        raise TypeError(f"unknown option {min(unknown)!r}. The options are: {', '.join(Timing.__annotations__)}.")
    categories = tuple(timing.get("categories", ()))
    if not all(isinstance(category, Category) for category in categories):
        raise TypeError("`categories` takes a list of Category, as made by Category.from_spans(name, of, spans).")
    try:
        slots = TimeSlots.model_validate({name: value for name, value in timing.items() if name != "categories"})
    except ValidationError as error:
        problem = error.errors()[0]
        raise SettingsError(f"`{problem['loc'][0]}`: {problem['msg'].removeprefix('Value error, ')}.") from None
    return TimeDivision(timezone, slots.window_s, slots.offset_s, categories)
