"""What a vehicle reported during a recording: in a table, a satellite receiver's track, or a bag."""
