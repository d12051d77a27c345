package gantry.interop;

import static gantry.interop.harness.Difference.differs;
import static gantry.interop.harness.Difference.onApache;
import static gantry.interop.harness.Difference.onGantry;
import static gantry.interop.harness.Patience.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.support.Codes;
import gantry.interop.support.Inbox;
import gantry.interop.support.Inbox.Delivery;
import gantry.interop.support.Scenario;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

/**
 * Gantry has no retries yet. It refuses to take a message back, and the client retries by itself.
 */
class FailingListenerTest extends Scenario {
  @Test
  void failedMessageComesAgainAfterAPauseAndBlocksNoOther() throws Exception {
    createTopic(1);
    send(0, "bad", "good");

    Inbox inbox =
        Inbox.concurrent(member(), d -> d.body().equals("good") || d.reconsumeTimes() > 0);

    inbox.awaitExactly("bad", "good", "bad");
    List<Delivery> attempts =
        inbox.deliveries().stream().filter(d -> d.body().equals("bad")).toList();
    assertThat(inbox.bodies()).endsWith("bad");
    assertThat(attempts).extracting(Delivery::reconsumeTimes).containsExactly(0, 1);
    assertThat(attempts.get(1).at()).isAfter(attempts.get(0).at().plusSeconds(4));

    RemotingCommand sendBack = wiretap.repliesTo(Codes.SEND_BACK).get(0);
    differs(
        onGantry(() -> assertThat(sendBack.getRemark()).contains("not supported")),
        onApache(() -> assertThat(sendBack.getCode()).isEqualTo(Codes.SUCCESS)));
  }

  @Test
  void failedMessageOutlivesItsConsumer() throws Exception {
    createTopic(1);
    send(0, "bad", "good");
    DefaultMQPushConsumer failing = member();
    Inbox first = Inbox.concurrent(failing, delivery -> delivery.body().equals("good"));
    eventually(() -> assertThat(first.bodies()).contains("bad", "good"));

    failing.shutdown();

    Inbox second = Inbox.concurrent(member());
    eventually(() -> assertThat(second.bodies()).contains("bad"));
  }
}
