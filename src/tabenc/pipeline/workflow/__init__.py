"""What the rules ask of the library: the inputs, the resources and the launcher of each job."""
