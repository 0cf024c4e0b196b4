# An edit of stock.yaml that the schema of stock rejects. Put a number in its place, and the rollout succeeds.
stock:
  levels:
    apple: plenty
    pear: 7
