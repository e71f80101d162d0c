"""How the text of a cell becomes a number, a date or a category, in a file and in a frame alike."""
