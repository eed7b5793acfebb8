"""The calls for Kedro projects. Each runs the project's code, in the project's interpreter."""

import asyncio
import json
import os
import sys
from typing import Any

from nbrail.engine.engine import Engine
from nbrail.engine.plan import confine
from nbrail.engine.watching import step_at
from nbrail.errors import BadInput
from nbrail.formats.targets import check_exists
from nbrail.kernels.specs import Launch
from nbrail.model.kedro import DatasetPreview, KedroProject, KedroQuestion
from nbrail.model.reports import NodeNotebook
from nbrail.model.request import Caller, KernelSpec
from nbrail.steps.kedro.inspection import ask_project, inspect_project
from nbrail.steps.kedro.launching import project_kernel, project_launch
from nbrail.steps.map_keys import encode_map_keys
from nbrail.steps.reproducing import code_cell


class KedroApi:
    engine: Engine

    async def inspect_kedro(self, question: KedroQuestion, caller: Caller) -> KedroProject:
        def inspect() -> KedroProject:
            folder, launch = _located(question, caller)
            return inspect_project(folder, launch, question.kedro, question.params, watching=True).project

        return await asyncio.to_thread(inspect)

    async def preview_dataset(self, question: KedroQuestion, caller: Caller) -> DatasetPreview:
        return DatasetPreview(**await asyncio.to_thread(_answer, "preview.preview", question, caller))

    async def kedro_kernel(self, question: KedroQuestion, caller: Caller) -> KernelSpec:
        """The client registers it, since the folder of kernels is the client's."""
        return await asyncio.to_thread(lambda: project_kernel(*_located(question, caller), self.engine.home))

    async def node_notebook(self, question: KedroQuestion, caller: Caller) -> NodeNotebook:
        folder, launch = await asyncio.to_thread(_located, question, caller)
        params = encode_map_keys(question.params)
        answer = await asyncio.to_thread(_answer, "opening.cells_of", question, caller, params_as_given=params)
        # Only our own environment is sure to have `%load_ext nbrail`.
        own = launch.spec if launch.argv[0] == sys.executable else None
        kernel = own or await asyncio.to_thread(project_kernel, folder, launch, self.engine.home)
        cells = ["%load_ext nbrail", *answer["cells"]]
        notebook = {
            "nbformat": 4,
            "nbformat_minor": 5,
            "metadata": {"kernelspec": kernel.model_dump(include={"name", "display_name", "language"})},
            "cells": [code_cell(f"node-{number}", source) for number, source in enumerate(cells)],
        }
        text = json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
        return NodeNotebook(project=folder, node=answer["name"], text=text, kernel=None if own else kernel)

    async def notebook_of_step(self, id: str, step: int, caller: Caller) -> NodeNotebook:
        """With the run's environment, parameters and versions, and the code as it is now."""
        record = step_at(await self.engine.get(id), step)
        if not record.kedro_node:
            raise BadInput(f"{record.name} is not a Kedro node that has run.")
        return await self.node_notebook(record.kedro_node, caller)


def _located(question: KedroQuestion, caller: Caller) -> tuple[str, Launch]:
    parent, name = os.path.split(os.path.join(caller.cwd, question.target).rstrip("/"))
    folder = os.path.normpath(os.path.join(os.path.realpath(parent), name))
    confine(folder, caller)
    confine(os.path.join(folder, question.kedro.conf_source or "."), caller)
    check_exists(folder)
    return folder, project_launch(folder, caller, question.kernel)


def _answer(function: str, question: KedroQuestion, caller: Caller, **arguments: Any) -> dict[str, Any]:
    folder, launch = _located(question, caller)
    answer = ask_project(folder, launch, function, question.kedro, question.params, name=question.name, **arguments)
    if "error" in answer:
        raise BadInput(answer["error"])
    return {key: value for key, value in answer.items() if key != "secrets"}
