"""Tables, plots and the comparison of methods. Nothing here changes a model."""
