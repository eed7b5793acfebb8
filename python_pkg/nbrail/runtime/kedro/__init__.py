"""What runs in a Kedro project's own interpreter. Kedro is imported only inside functions."""
