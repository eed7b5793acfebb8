"""What Dataiku recipes call. nbrail copies this package into the project library, beside the source."""

# Where a dataset's metadata has the layout of its table.
LAYOUT_KEY = "nbrail"
