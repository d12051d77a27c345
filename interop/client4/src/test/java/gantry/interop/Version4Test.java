package gantry.interop;

import static gantry.interop.harness.Difference.differs;
import static gantry.interop.harness.Difference.onApache;
import static gantry.interop.harness.Difference.onGantry;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.support.Inbox;
import gantry.interop.support.Scenario;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Fields that 5.0 renamed, and that the 4.9 mqadmin still knows by their old names. */
class Version4Test extends Scenario {
  @Test
  void clusterListShowsTheBrokerWithEveryColumnFilled() throws Exception {
    differs(
        onGantry(
            () ->
                assertThat(mqadmin.rows("clusterList").get(1))
                    .startsWith("DefaultCluster broker-a 0 " + server.brokerAddress() + " ")
                    .doesNotContain("null")),
        onApache(() -> assertThat(mqadmin.fail("clusterList")).contains("getTransferedTps")));
  }

  @Test
  void deleteSubGroupRemovesOffsetsWhenAsked() throws Exception {
    createTopic(1);
    send(0, "read");
    consumeAndLeave(Map.of(0, 1L), "read");
    send(0, "unread");

    mqadmin.run("deleteSubGroup -b %s -g %s -r true", server.brokerAddress(), group);

    Inbox inbox = Inbox.concurrent(member());
    differs(
        onGantry(() -> inbox.awaitExactly("read", "unread")),
        onApache(() -> inbox.awaitExactly("unread")));
  }
}
