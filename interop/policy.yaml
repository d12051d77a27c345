# The policy of the tests that ask for Setting.POLICY.
rules:
  - name: enough-partitions
    require: topic.queues >= 5
    message: "Topic should have at least 5 partitions, received: {{ topic.queues }}"

  # Only for some topics, since the 4.9 mqadmin cannot name an owner.
  - name: has-owner
    when: topic.name.startsWith("payment_")
    require: topic.owner != ""
    message: "Topic {{ topic.name }} needs an owner"

  - name: keep-ledgers
    operations: [delete]
    require: '!topic.name.startsWith("ledger_")'
    message: "Topic {{ topic.name }} is protected"
