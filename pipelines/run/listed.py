"""Settings that list things, typed as `[a, b]`, `a,b` or just `a`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from features.backbones.catalogue import look_up


def _listed(typed: Any) -> Any:
    if isinstance(typed, str):
        return typed.replace(",", " ").split()
    return [typed] if isinstance(typed, int | float) else typed


def _distinct(names: tuple[Any, ...]) -> tuple[Any, ...]:
    if not names:
        raise ValueError("must name at least one")
    return tuple(dict.fromkeys(names))


def _backbone(name: str) -> str:
    look_up(name)
    return name


LISTED, DISTINCT = BeforeValidator(_listed), AfterValidator(_distinct)
BackboneName = Annotated[str, AfterValidator(_backbone)]
Backbones = Annotated[tuple[BackboneName, ...], LISTED, DISTINCT]
Views = Annotated[tuple[Literal["plain", "shearlet", "wavelet"], ...], LISTED, DISTINCT]
