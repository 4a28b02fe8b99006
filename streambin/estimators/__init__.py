"""The models that users hold: arguments, rows and frames in, encodings out."""
