"""Deals with a Kedro project through processes in its own interpreter. Kedro is never imported here."""
