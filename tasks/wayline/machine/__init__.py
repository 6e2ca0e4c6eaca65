"""This machine: wayline's folders, the addresses of the services, its cores and the compiler."""
