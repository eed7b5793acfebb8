"""Pipeline files: `*.rail.yaml` and Elyra's `.pipeline`. Each is read into, and written from, a `PipelineDocument`."""
