# A policy for a single node. It stops the worst accidents and warns of the rest.
#
#   gantry serve --policy examples/policies/starter.yaml
rules:
  - name: sensible-queue-count
    require: topic.queues <= 128 && topic.readQueues <= 128
    message: "A topic can have at most 128 queues, received: {{ topic.queues }} write and {{ topic.readQueues }} read"

  - name: not-too-many-topics
    operations: [create]
    require: cluster.topics <= 10000
    message: "There are already {{ cluster.topics - 1 }} topics; is a device or user id going into the name?"

  - name: nothing-unread
    operations: [delete]
    require: usage.groups == 0 || usage.unread == 0
    message: "{{ usage.unread }} messages are still to be read by {{ usage.groupNames.join(', ') }}; reset or delete those groups first"

  - name: has-owner
    operations: [create]
    when: request.via != "auto-create"
    require: topic.owner != ""
    message: "Topic {{ topic.name }} has no owner; set one with --owner, or with mqadmin's -a +owner=TEAM"
    action: warn
