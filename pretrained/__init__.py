"""The bundled model, and loading any model by name."""
