"""Converts an executed notebook to one HTML file that shows what JupyterLab shows, without a network."""
