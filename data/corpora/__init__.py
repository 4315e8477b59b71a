"""The layouts of research corpora, a module each."""
