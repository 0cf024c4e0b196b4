# Shared by orders and stock. A service's own document wins over this one.
shop:
  name: Corner Shop
db:
  host: 127.0.0.1
  port: 5432
