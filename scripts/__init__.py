"""Scripts that make the weights in resources/. Run them as modules, from the project's folder."""
