package gantry.interop;

import static gantry.interop.harness.Difference.differs;
import static gantry.interop.harness.Difference.onApache;
import static gantry.interop.harness.Difference.onGantry;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.harness.Setting;
import gantry.interop.support.OwnServer;
import gantry.interop.support.Scenario;
import org.junit.jupiter.api.Test;

/** An owner is set as an attribute, which the 4.9 mqadmin cannot do. */
class OwnerTest extends Scenario {
  private static final String UPDATE = "updateTopic -c DefaultCluster -t payment_events";

  @Test
  @OwnServer(Setting.POLICY)
  void ownerAttributeSatisfiesARuleThatAsksForAnOwner() throws Exception {
    differs(
        onGantry(
            () -> {
              assertThat(mqadmin.fail(UPDATE))
                  .contains("has-owner", "Topic payment_events needs an owner");

              mqadmin.run(UPDATE + " -a +owner=billing");

              assertThat(admin.topics()).contains("payment_events");
            }),
        onApache(
            () ->
                assertThat(mqadmin.fail(UPDATE + " -a +owner=billing"))
                    .contains("unsupported key: owner")));
  }
}
