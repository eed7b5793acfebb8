"""The `nbrail` command. It starts in milliseconds, so its modules import little, and only when they are used."""
