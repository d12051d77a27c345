package gantry.interop;

import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.harness.Setting;
import gantry.interop.support.Codes;
import gantry.interop.support.OwnServer;
import gantry.interop.support.Scenario;
import org.junit.jupiter.api.Test;

class MqadminOrderConfTest extends Scenario {
  @Test
  void orderConfIsPutReadAndDeleted() throws Exception {
    createTopic(4);

    mqadmin.run("updateOrderConf -t %s -m put -v broker-a:2", topic);
    assertThat(mqadmin.run("updateOrderConf -t %s -m get", topic))
        .contains("orderConf=[broker-a:2]");

    mqadmin.run("updateOrderConf -t %s -m delete", topic);
    assertThat(mqadmin.fail("updateOrderConf -t %s -m get", topic))
        .contains("CODE: " + Codes.QUERY_NOT_FOUND);
  }

  @Test
  void orderedTopicGetsAnOrderConfThatRoutesOmitByDefault() throws Exception {
    mqadmin.run("updateTopic -c DefaultCluster -t %s -w 3 -o true", topic);

    assertThat(mqadmin.run("updateOrderConf -t %s -m get", topic))
        .contains("orderConf=[broker-a:3]");
    assertThat(admin.api().examineTopicRouteInfo(topic).getOrderTopicConf()).isNull();
  }

  @Test
  void orderedTopicOnOneBrokerIsMergedIntoTheOrderConf() {
    mqadmin.run("updateOrderConf -t %s -m put -v broker-b:2", topic);

    mqadmin.run("updateTopic -b %s -t %s -w 3 -o true", server.brokerAddress(), topic);

    assertThat(mqadmin.run("updateOrderConf -t %s -m get", topic))
        .contains("broker-a:3", "broker-b:2");
  }

  @Test
  @OwnServer(Setting.ORDER_CONF_ROUTES)
  void orderConfInRoutesDecidesTheProducersQueues() throws Exception {
    mqadmin.run("updateTopic -c DefaultCluster -t %s -r 4 -w 4 -o true", topic);

    mqadmin.run("updateOrderConf -t %s -m put -v broker-a:2", topic);

    assertThat(producer().fetchPublishMessageQueues(topic)).containsExactly(queue(0), queue(1));
  }
}
