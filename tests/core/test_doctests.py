import doctest
import importlib
import inspect
import pkgutil

import numpy as np
import pytest

from collapsescope import core
from collapsescope.core import collapse

MODULES = [each.name for each in pkgutil.walk_packages(core.__path__, f"{core.__name__}.")]
IMPORTED = {"np": np} | {name: getattr(collapse, name) for name in collapse.__all__}


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_hold(name):
    module = importlib.import_module(name)
    given = IMPORTED if name.startswith((collapse.__name__, f"{core.__name__}.studies")) else {}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not doctest.testmod(module, globs=given | vars(module), optionflags=flags).failed


def test_every_public_function_has_an_example():
    examples = {
        f"{module}.{name}": doctest.DocTestParser().get_examples(thing.__doc__ or "")
        for module in MODULES
        for name, thing in vars(importlib.import_module(module)).items()
        if inspect.isfunction(inspect.unwrap(thing))
        and thing.__module__ == module
        and not name.startswith("_")
    }
    assert f"{collapse.__name__}.binomial.upper_bound" in examples
    assert [name for name, found in examples.items() if not found] == []
