"""Gives a function the arguments that `options.py` declares, so that none is written twice."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from gx_label_noise.declaring import declared

First = TypeVar("First")
Given = TypeVar("Given")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


def takes(
    owner: Callable[Arguments, Given],
) -> Callable[[Callable[[First, Given], Result]], Callable[Concatenate[First, Arguments], Result]]:
    """Turn `f(first, given)` into `f(first, ...)`, which passes its other arguments to `owner`."""

    def decorate(
        function: Callable[[First, Given], Result],
    ) -> Callable[Concatenate[First, Arguments], Result]:
        own = inspect.signature(function)
        first = next(iter(own.parameters.values()))
        public = own.replace(parameters=[first, *inspect.signature(owner).parameters.values()])

        @wraps(function)
        def with_arguments(*args: Any, **kwargs: Any) -> Result:
            given = public.bind(*args, **kwargs).arguments
            subject = given.pop(first.name)
            return function(subject, owner(**given))  # type: ignore[call-arg]

        described = (f"    {option.name}: {how.help}" for option, how in declared(owner))
        with_arguments.__doc__ = "\n".join(
            [inspect.getdoc(function) or "", "", "Args:", *described]
        )
        with_arguments.__signature__ = public  # type: ignore[attr-defined]
        return with_arguments

    return decorate
