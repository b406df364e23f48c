"""Lets Great Expectations find this plugin in a program that never imported it.

GX reads no entry points. It drops an expectation that it does not know, and the checkpoint then passes.
So a .pth file imports this module whenever Python starts, and it must cost nothing: it imports nothing
until GX is imported, and the plugin only once GX looks up one of the plugin's types.
"""

import sys

_TYPES = ("expect_column_label", "expect_column_votes", "write_label_report")
"""How the names of the plugin's expectations and of its action begin."""


def _load_plugin_for(name: object) -> None:
    if str(name).startswith(_TYPES):
        __import__("gx_label_noise.expectations")


class _Registry(dict):
    """One of GX's registries, which has the plugin's types as soon as they are asked for."""

    def __contains__(self, name: object) -> bool:
        _load_plugin_for(name)
        return super().__contains__(name)

    def get(self, name: object, default: object = None) -> object:
        _load_plugin_for(name)
        return super().get(name, default)


def _watch_registries(_: object) -> None:
    from great_expectations.checkpoint import actions
    from great_expectations.expectations import registry

    try:
        of_actions = actions._VALIDATION_ACTION_REGISTRY
        of_actions._registered_actions = _Registry(of_actions._registered_actions)
        registry._registered_expectations = _Registry(registry._registered_expectations)
        registry._registered_renderers = _Registry(registry._registered_renderers)
    except AttributeError:  # these are private to GX, and a later release may keep them elsewhere
        __import__("gx_label_noise.expectations")


class _AwaitingGX:
    """A finder of modules that finds none, and leaves at the first import of GX."""

    def find_spec(self, name: str, *_: object) -> object:
        if name != "great_expectations":
            return None
        sys.meta_path.remove(self)  # type: ignore[arg-type]
        from importlib.util import find_spec

        import wrapt

        wrapt.register_post_import_hook(_watch_registries, name)
        return find_spec(name)


sys.meta_path.insert(0, _AwaitingGX())  # type: ignore[arg-type]
