package gantry.interop;

import static gantry.interop.harness.Difference.differs;
import static gantry.interop.harness.Difference.onApache;
import static gantry.interop.harness.Difference.onGantry;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.harness.Server;
import gantry.interop.support.Admin;
import gantry.interop.support.Admin.Route;
import gantry.interop.support.Codes;
import gantry.interop.support.Scenario;
import java.util.Map;
import org.apache.rocketmq.common.UtilAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MqadminTopicTest extends Scenario {
  @Test
  void updateTopicCreatesOnABroker() throws Exception {
    String printed =
        mqadmin.run("updateTopic -b %s -t %s -r 3 -w 2 -p 4", server.brokerAddress(), topic);

    assertThat(printed).contains("create topic to " + server.brokerAddress() + " success");
    assertThat(admin.route(topic)).isEqualTo(new Route(3, 2, Admin.READ_ONLY));
  }

  @Test
  void updateTopicCreatesOnAClusterAndThenUpdates() throws Exception {
    String printed = mqadmin.run("updateTopic -c DefaultCluster -t %s", topic);
    assertThat(printed).contains("create topic to " + server.brokerAddress() + " success");
    assertThat(admin.route(topic)).isEqualTo(new Route(8, 8, Admin.READ_WRITE));

    mqadmin.run("updateTopic -c DefaultCluster -t %s -r 12 -w 10", topic);
    assertThat(admin.route(topic)).isEqualTo(new Route(12, 10, Admin.READ_WRITE));
  }

  @Test
  void updateTopicKeepsTheUnitFlags() throws Exception {
    mqadmin.run("updateTopic -c DefaultCluster -t %s -u true -s true", topic);

    assertThat(mqadmin.run("topicRoute -t %s", topic)).containsPattern("\"topicSysFlag\": ?3");
  }

  @Test
  void updateTopicTakesTheLongestNameAndEveryKindOfCharacter() throws Exception {
    topic = (topic + "%|_-aZ9" + "x".repeat(127)).substring(0, 127);

    mqadmin.run("updateTopic -c DefaultCluster -t %s", topic);

    send(0, "m");
    assertThat(stored(0, 1).get(0).getTopic()).isEqualTo(topic);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"SCHEDULE_TOPIC_XXXX", "RMQ_SYS_TRANS_HALF_TOPIC", "rmq_sys_mine", "broker-a"})
  void updateTopicRefusesSystemTopics(String name) {
    assertThat(mqadmin.fail("updateTopic -c DefaultCluster -t %s", name))
        .contains("CODE: " + Codes.INVALID_PARAMETER, name);
  }

  @Test
  void updateTopicRefusesZeroQueues() throws Exception {
    String command = "updateTopic -c DefaultCluster -t %s -r 0 -w 0";

    differs(
        onGantry(
            () -> {
              assertThat(mqadmin.fail(command, topic)).contains("CODE: ", "queue");
              assertThat(admin.topics()).doesNotContain(topic);
            }),
        onApache(
            () -> {
              mqadmin.run(command, topic);
              assertThat(admin.route(topic)).isEqualTo(new Route(0, 0, Admin.READ_WRITE));
            }));
  }

  @Test
  void updateTopicPermChangesOnlyThePermission() throws Exception {
    admin.putTopic(topic, 3, 2, Admin.READ_WRITE);

    assertThat(mqadmin.run("updateTopicPerm -c DefaultCluster -t %s -p 4", topic))
        .contains("from 6 to 4");
    assertThat(admin.route(topic)).isEqualTo(new Route(3, 2, Admin.READ_ONLY));

    assertThat(mqadmin.run("updateTopicPerm -b %s -t %s -p 2", server.brokerAddress(), topic))
        .contains("from 4 to 2");
    assertThat(admin.route(topic)).isEqualTo(new Route(3, 2, Admin.WRITE_ONLY));
  }

  @Test
  void deleteTopicRemovesItsRouteAndItsListing() throws Exception {
    createTopic(1);

    assertThat(mqadmin.run("deleteTopic -c DefaultCluster -t %s", topic))
        .contains("from cluster [DefaultCluster] success", "from NameServer success");

    assertThat(mqadmin.fail("topicRoute -t %s", topic)).contains("CODE: " + Codes.TOPIC_NOT_EXIST);
    assertThat(mqadmin.rows("topicList")).doesNotContain(topic);
  }

  @Test
  void deleteTopicRefusesSystemTopics() throws Exception {
    assertThat(mqadmin.fail("deleteTopic -c DefaultCluster -t SELF_TEST_TOPIC"))
        .contains("CODE: " + Codes.INVALID_PARAMETER);

    assertThat(admin.topics()).contains("SELF_TEST_TOPIC");
  }

  @Test
  void topicListShowsBuiltInAndCreatedTopics() throws Exception {
    createTopic(1);

    assertThat(mqadmin.rows("topicList"))
        .contains(topic, Server.CLUSTER, Server.BROKER)
        .contains("TBW102", "SCHEDULE_TOPIC_XXXX", "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT")
        .contains("RMQ_SYS_TRANS_HALF_TOPIC", "BenchmarkTest", "DefaultCluster_REPLY_TOPIC");
  }

  @Test
  void topicListByClusterNamesTheGroupsThatRead() throws Exception {
    createTopic(1);
    send(0, "m");
    consumeAndLeave(Map.of(0, 1L), "m");

    assertThat(mqadmin.rows("topicList -c")).contains("DefaultCluster " + topic + " " + group);
  }

  @Test
  void topicRouteShowsTheBrokerAndItsQueues() throws Exception {
    admin.putTopic(topic, 3, 2, Admin.READ_WRITE);

    assertThat(mqadmin.rows("topicRoute -t %s -l", topic))
        .contains("DefaultCluster broker-a {0=" + server.brokerAddress() + "} 3 2 6");
  }

  @Test
  void topicStatusShowsEachQueuesOffsetsAndLastWrite() throws Exception {
    createTopic(2);
    send(1, "a", "b");
    String lastWrite = UtilAll.timeMillisToHumanString2(stored(1, 2).get(1).getStoreTimestamp());

    assertThat(mqadmin.rows("topicStatus -t %s", topic))
        .containsSequence("broker-a 0 0 0", "broker-a 1 0 2 " + lastWrite);
  }

  @Test
  void topicClusterListNamesTheCluster() throws Exception {
    createTopic(1);

    assertThat(mqadmin.rows("topicClusterList -t %s", topic)).containsExactly(Server.CLUSTER);
  }
}
