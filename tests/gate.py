"""Running expectations in real GX contexts."""

import great_expectations as gx


def context_at(folder=None):
    context = (
        gx.get_context(mode="file", project_root_dir=folder)
        if folder
        else gx.get_context(mode="ephemeral")
    )
    context.variables.progress_bars = {"globally": False}
    return context


def frame_definition(context, name="frames"):
    return (
        context.data_sources.add_pandas(name)
        .add_dataframe_asset("table")
        .add_batch_definition_whole_dataframe("all")
    )


def validate(frame, *expectations, **run):
    """One result for one expectation, or a suite's result for several."""
    batch = frame_definition(context_at()).get_batch({"dataframe": frame})
    if len(expectations) == 1:
        return batch.validate(expectations[0], **run)
    return batch.validate(gx.ExpectationSuite("labels", list(expectations)), **run)


def checkpoint_for(context, expectations, actions=(), data=None, **options):
    suite = context.suites.add(gx.ExpectationSuite("labels", list(expectations)))
    data = data or frame_definition(context)
    definition = gx.ValidationDefinition(name="labels", data=data, suite=suite)
    definitions = [context.validation_definitions.add(definition)]
    return context.checkpoints.add(
        gx.Checkpoint(
            name="gate", validation_definitions=definitions, actions=list(actions), **options
        )
    )


def reason(result):
    """The flat message of a check that could not run."""
    assert result.success is False
    assert result.exception_info["raised_exception"]
    return result.exception_info["exception_message"]
