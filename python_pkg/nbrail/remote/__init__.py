"""Runs on other engines: Dask, and pipelines that are submitted to Airflow or Kubeflow."""
