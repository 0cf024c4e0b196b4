http:
  port: ${PORT:3000}
orders:
  greeting: Welcome to ${shop.name}
  max-items: 20
pricing:
  currency: EUR
  unit-price: 2.50
db:
  name: orders
