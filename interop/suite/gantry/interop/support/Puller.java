package gantry.interop.support;

import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Reads queues with the deprecated pull consumer, the only one that makes one request a call. */
@SuppressWarnings("deprecation")
public final class Puller {
  private final org.apache.rocketmq.client.consumer.DefaultMQPullConsumer consumer;

  Puller(org.apache.rocketmq.client.consumer.DefaultMQPullConsumer consumer) {
    this.consumer = consumer;
  }

  public PullResult pull(MessageQueue queue, String tags, long offset, int max) throws Exception {
    return consumer.pull(queue, tags, offset, max);
  }

  /** All that the queue holds now. */
  public List<MessageExt> readAll(MessageQueue queue) throws Exception {
    var messages = new ArrayList<MessageExt>();
    PullResult result = pull(queue, "*", consumer.minOffset(queue), 32);
    while (result.getPullStatus() == PullStatus.FOUND) {
      messages.addAll(result.getMsgFoundList());
      result = pull(queue, "*", result.getNextBeginOffset(), 32);
    }
    return messages;
  }
}
