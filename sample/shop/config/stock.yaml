stock:
  levels:
    apple: 42
    pear: 7
