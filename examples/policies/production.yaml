# A policy for production. Copy it and make it yours:
#
#   gantry policy check production.yaml    # which topics would it refuse?
#   gantry policy apply production.yaml
#
# A rule judges creations and updates unless it says otherwise. A topic that
# already falls short of such a rule can still be changed in other ways.
rules:
  # Topics are made on purpose, never by a producer's typo.
  - name: no-auto-create
    operations: [create]
    require: request.via != "auto-create"
    message: "Topics are not created by sending; ask for {{ topic.name }} to be created"

  # Lower-case words joined by underscores, such as order_topic.
  - name: naming
    require: topic.name.matches("^[a-z][a-z0-9]*(_[a-z0-9]+)+$") && size(topic.name) <= 64
    message: "Topic names are two or more lower-case words joined by _, up to 64 characters, received: {{ topic.name }}"

  # Queues are what Kafka calls partitions. They bound a group's parallelism.
  - name: enough-partitions
    require: topic.queues >= 5
    message: "Topic should have at least 5 partitions, received: {{ topic.queues }}"

  - name: not-too-many-queues
    require: topic.queuesPerBroker <= 64
    message: "Topic should have at most 64 queues on a broker, received: {{ topic.queuesPerBroker }}"

  # Sends go only to queues that can be read, so the read count must keep up.
  - name: queues-are-readable
    require: topic.readQueues >= topic.queues && topic.readQueues <= 64 * cluster.brokers
    message: "Topic should have from {{ topic.queues }} to {{ 64 * cluster.brokers }} read queues, received: {{ topic.readQueues }}"

  - name: nothing-given-up
    operations: [update]
    require: "!request.force || usage.groups == 0"
    message: "A forced shrink drops unread messages; reset or delete the groups that hold it up instead"

  # A single node has one replica, so there this rule refuses every new topic.
  - name: enough-replicas
    require: topic.replicas >= 2
    message: "Topic should have at least 2 replicas, received: {{ topic.replicas }}"

  - name: has-owner
    require: topic.owner != ""
    message: "Topic {{ topic.name }} needs an owner; set one with --owner, or with mqadmin's -a +owner=TEAM"

  # Protected topics are those labelled so, and all that start with payment_.
  # They cannot be deleted, purged or shrunk. The rules look at the old topic, so
  # taking the label off is a step of its own, which the audit log shows.
  - name: protected-topics
    operations: [delete]
    when: old.name.startsWith("payment_") || ("protected" in old.labels && old.labels["protected"] == "true")
    require: "false"
    message: "Topic {{ old.name }} is protected and cannot be deleted or purged"

  - name: protected-topics-only-grow
    operations: [update]
    when: old.name.startsWith("payment_") || ("protected" in old.labels && old.labels["protected"] == "true")
    require: topic.queues >= old.queues && topic.readQueues >= old.readQueues && topic.retention >= old.retention
    message: "Topic {{ old.name }} is protected: its queues and retention cannot shrink"

  - name: nothing-unread
    operations: [delete]
    require: usage.groups == 0 || usage.unread == 0
    message: "{{ usage.unread }} messages are still to be read by {{ usage.groupNames.join(', ') }}"

  - name: long-retention
    require: topic.retention <= duration("720h")
    message: "A retention of {{ topic.retention }} is over 30 days; check that the disk can take it"
    action: warn
