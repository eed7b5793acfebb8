"""Readers and writers. All knowledge of file formats ends here."""
