"""From text to syntax trees, for every language: tokens, parsing, and errors with a place."""
