"""What runs mean: symptoms, tolerances and differences. Pure: bytes arrive through a `Read` callback."""
