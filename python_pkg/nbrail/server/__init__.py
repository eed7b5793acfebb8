"""The Jupyter server extension: the service's API behind Jupyter's authentication, confined to its root."""
