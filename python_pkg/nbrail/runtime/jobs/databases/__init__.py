"""One module for each kind of database, behind `base.Database`."""
