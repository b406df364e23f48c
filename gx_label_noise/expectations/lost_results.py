"""Validations that a checkpoint ran and then lost.

GX keeps a checkpoint's results by suite and batch id, and two files of one asset can have the same id.
The later result then replaces the earlier one, and the checkpoint passes if that one did.
"""

from typing import Any

import great_expectations as gx
from great_expectations.data_context.types.resource_identifiers import ValidationResultIdentifier


def restore_lost_results(checkpoint_result: Any) -> None:
    """Run each lost validation again, and let it count in the checkpoint's result."""
    results = checkpoint_result.run_results
    kept = {result.meta.get("validation_id"): (key, result) for key, result in results.items()}
    for definition in checkpoint_result.checkpoint_config.validation_definitions:
        if definition.id in kept:
            continue
        key, later = next(
            each for each in kept.values() if each[1].suite_name == definition.suite.name
        )
        parameters = later.meta.get("batch_parameters")
        if "dataframe" in (parameters or {}):  # both checked the one frame that the run was given
            continue
        batch = definition.batch_definition.get_batch(parameters)
        result = batch.validate(
            _as_run(later), result_format=checkpoint_result.checkpoint_config.result_format
        )
        result.batch_id = f"{batch.id}-{definition.name}"
        result.meta = later.meta | result.meta | {"validation_id": definition.id}
        results[
            ValidationResultIdentifier(
                key.expectation_suite_identifier, key.run_id, result.batch_id
            )
        ] = result
    checkpoint_result.success = all(result.success for result in results.values())


def _as_run(validation: Any) -> Any:
    """Its suite, with the values that the run gave to any parameters."""
    expectations = [result.expectation_config.to_domain_obj() for result in validation.results]
    unsaved = {"id": None, "batch_id": None}
    return gx.ExpectationSuite(
        validation.suite_name, [each.copy(update=unsaved) for each in expectations]
    )
