"""What more than one check uses."""
