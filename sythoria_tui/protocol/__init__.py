"""What clients and the engine exchange. All of it is data, so a client runs beside the engine or in another process."""
