package gantry.interop;

import static gantry.interop.harness.Patience.eventually;
import static gantry.interop.harness.Patience.throughout;
import static gantry.interop.harness.Patience.within;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.support.Bodies;
import gantry.interop.support.Inbox;
import gantry.interop.support.Scenario;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueByConfig;
import org.junit.jupiter.api.Test;

class OrderlyConsumerTest extends Scenario {
  @Test
  void eachQueueIsDeliveredInOrder() throws Exception {
    createTopic(3);
    Inbox inbox = Inbox.orderly(member());

    for (int id = 0; id < 3; id++) {
      send(id, Bodies.numbered("q" + id, 50));
    }

    eventually(() -> assertThat(inbox.bodies()).hasSize(150));
    for (int id = 0; id < 3; id++) {
      assertThat(inbox.bodiesFrom(id)).containsExactly(Bodies.numbered("q" + id, 50));
    }
  }

  @Test
  void failedMessageHoldsBackTheRestOfItsQueue() throws Exception {
    createTopic(1);
    send(0, "a", "b", "c");

    Inbox inbox = Inbox.orderly(member(), d -> !d.body().equals("b") || d.reconsumeTimes() == 2);

    eventually(() -> assertThat(inbox.bodies()).containsExactly("a", "b", "b", "b", "c"));
  }

  @Test
  void lockKeepsAQueueFromARivalUntilItsHolderLeaves() throws Exception {
    createTopic(1);
    DefaultMQPushConsumer holder = memberThatClaimsEveryQueue();
    Inbox holderInbox = Inbox.orderly(holder);
    send(0, "a");
    holderInbox.awaitExactly("a");

    Inbox rivalInbox = Inbox.orderly(memberThatClaimsEveryQueue());
    send(0, "b");
    holderInbox.awaitExactly("a", "b");
    throughout(ofSeconds(3), () -> assertThat(rivalInbox.bodies()).isEmpty());

    holder.shutdown();
    send(0, "c");
    // A lock that was not released would last for 60 s.
    within(ofSeconds(30), () -> assertThat(rivalInbox.bodies()).endsWith("c"));
  }

  /** Members that disagree about who owns a queue are what the broker's locks are for. */
  private DefaultMQPushConsumer memberThatClaimsEveryQueue() throws Exception {
    DefaultMQPushConsumer consumer = member();
    var everyQueue = new AllocateMessageQueueByConfig();
    everyQueue.setMessageQueueList(List.of(queue(0)));
    consumer.setAllocateMessageQueueStrategy(everyQueue);
    return consumer;
  }
}
