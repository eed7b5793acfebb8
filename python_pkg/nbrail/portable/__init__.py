"""The one step runner for Dask, Airflow and Kubeflow, and the bundles that it runs from."""
