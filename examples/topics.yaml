# A shop's topics and consumer groups.
#
#   gantry plan -f examples/topics.yaml     # what would change?
#   gantry apply -f examples/topics.yaml
#
# A key that is left out is at its default.
topics:
  # Each order's events are read in order, also while the topic is resized.
  - name: order_topic
    queues: 8
    ordered: true
    retention: 7d
    owner: checkout
    description: An event for each step of an order
    labels:
      tier: critical

  - name: payment_results
    queues: 8
    retention: 30d
    owner: payments
    attributes:
      message.type: NORMAL

  # Being retired: closed to producers, still open to readers.
  - name: stock_changes
    queues: 6
    permission: r
    owner: warehouse

groups:
  - name: billing
    broadcast: false
    maxRetries: 5

  - name: shipping
