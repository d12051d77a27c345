package gantry.interop.support;

import gantry.interop.harness.Server;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** Sets tests up and inspects their effects, through the library beneath mqadmin. */
public final class Admin {
  public static final int WRITE_ONLY = 2;
  public static final int READ_ONLY = 4;
  public static final int READ_WRITE = 6;

  /** What the name server says of a topic on the one broker. */
  public record Route(int readQueues, int writeQueues, int perm) {}

  private final Server server;
  private final DefaultMQAdminExt admin;

  Admin(Server server, DefaultMQAdminExt admin) {
    this.server = server;
    this.admin = admin;
  }

  /** The library itself, for what only one test asks. */
  public DefaultMQAdminExt api() {
    return admin;
  }

  /** Creates or updates a topic. */
  public void putTopic(String topic, int readQueues, int writeQueues, int perm) throws Exception {
    var config = new TopicConfig(topic, readQueues, writeQueues, perm);
    admin.createAndUpdateTopicConfig(server.brokerAddress(), config);
  }

  public Set<String> topics() throws Exception {
    return admin.fetchAllTopicList().getTopicList();
  }

  public Set<String> groups() throws Exception {
    return admin
        .getAllSubscriptionGroup(server.brokerAddress(), 10_000)
        .getSubscriptionGroupTable()
        .keySet();
  }

  public Route route(String topic) throws Exception {
    var queues = admin.examineTopicRouteInfo(topic).getQueueDatas().get(0);
    return new Route(queues.getReadQueueNums(), queues.getWriteQueueNums(), queues.getPerm());
  }

  /** One past the queue's last readable message. */
  public long endOffset(MessageQueue queue) throws Exception {
    return admin.examineTopicStats(queue.getTopic()).getOffsetTable().get(queue).getMaxOffset();
  }

  /** The group's stored offsets in a topic, by queue id. */
  public Map<Integer, Long> offsets(String group, String topic) throws Exception {
    var offsets = new TreeMap<Integer, Long>();
    admin
        .examineConsumeStats(group, topic)
        .getOffsetTable()
        .forEach(
            (queue, progress) -> offsets.put(queue.getQueueId(), progress.getConsumerOffset()));
    return offsets;
  }
}
