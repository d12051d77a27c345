package gantry.interop;

import static gantry.interop.harness.Difference.differs;
import static gantry.interop.harness.Difference.onApache;
import static gantry.interop.harness.Difference.onGantry;
import static gantry.interop.support.Refusals.assertNoRoute;
import static gantry.interop.support.Refusals.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.harness.Step;
import gantry.interop.support.Admin;
import gantry.interop.support.Bodies;
import gantry.interop.support.Codes;
import gantry.interop.support.Inbox;
import gantry.interop.support.Puller;
import gantry.interop.support.Scenario;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.junit.jupiter.api.Test;

class PermissionTest extends Scenario {
  @Test
  void readOnlyTopicOffersProducersNoQueueAndIsStillRead() throws Exception {
    createTopic(1);
    send(0, "m");

    admin.putTopic(topic, 1, 1, Admin.READ_ONLY);

    DefaultMQProducer newcomer = clients.producer();
    newcomer.start();
    assertNoRoute(() -> newcomer.send(message("refused")));
    Inbox.concurrent(member()).awaitExactly("m");
  }

  @Test
  void readOnlyTopicRefusesAProducerThatIgnoresTheRoute() throws Exception {
    createTopic(1);
    send(0, "m");

    admin.putTopic(topic, 1, 1, Admin.READ_ONLY);

    Step send = () -> producer().send(message("stale"), queue(0));
    differs(
        onGantry(() -> assertRefused(send, Codes.NO_PERMISSION, topic)),
        onApache(
            () -> {
              send.run();
              assertThat(Bodies.of(stored(0, 2))).containsExactly("m", "stale");
            }));
  }

  @Test
  void writeOnlyTopicKeepsItsMessagesUntilItIsReadable() throws Exception {
    admin.putTopic(topic, 1, 1, Admin.WRITE_ONLY);
    send(0, "m");
    Puller puller = clients.puller(group);

    assertRefused(() -> puller.pull(queue(0), "*", 0, 32), Codes.NO_PERMISSION, topic);

    admin.putTopic(topic, 1, 1, Admin.READ_WRITE);
    assertThat(Bodies.of(puller.readAll(queue(0)))).containsExactly("m");
  }
}
