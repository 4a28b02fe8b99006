"""A model as bytes: its plain data, the envelope, migrations from earlier versions, and the file."""
