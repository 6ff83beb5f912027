"""The gRPC server around a method. Method code runs in forked workers, never in the server's process."""
