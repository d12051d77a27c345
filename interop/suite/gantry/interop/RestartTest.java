package gantry.interop;

import static gantry.interop.harness.Patience.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.support.Admin;
import gantry.interop.support.Admin.Route;
import gantry.interop.support.Inbox;
import gantry.interop.support.OwnServer;
import gantry.interop.support.Scenario;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.junit.jupiter.api.Test;

class RestartTest extends Scenario {
  @Test
  @OwnServer
  void topicsMessagesAndOffsetsOutlastARestart() throws Exception {
    createTopic(1);
    send(0, "read");
    consumeAndLeave(Map.of(0, 1L), "read");
    send(0, "unread");

    server.restart();

    eventually(() -> assertThat(admin.route(topic)).isEqualTo(new Route(1, 1, Admin.READ_WRITE)));
    send(0, "later");
    consumeAndLeave(Map.of(0, 3L), "unread", "later");
  }

  @Test
  @OwnServer
  void runningClientsCarryOnAfterARestart() throws Exception {
    createTopic(1);
    DefaultMQPushConsumer consumer = member();
    consumer.setHeartbeatBrokerInterval(1000);
    Inbox inbox = Inbox.concurrent(consumer);
    send(0, "before");
    inbox.awaitExactly("before");

    server.restart();

    eventually(() -> producer().send(message("after")));
    eventually(() -> assertThat(inbox.bodies()).contains("after"));
  }
}
