"""Work on files alone, with no data folder."""
