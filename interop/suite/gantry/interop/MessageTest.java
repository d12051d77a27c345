package gantry.interop;

import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.harness.Server;
import gantry.interop.support.Bodies;
import gantry.interop.support.Scenario;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MessageTest extends Scenario {
  @Test
  void tagKeysFlagAndPropertiesComeBackAsSent() throws Exception {
    createTopic(1);
    Map<String, String> properties =
        Map.of(
            "plain", "value",
            "escapes", "\"quoted\" back\\slash /\n\t{a:1},",
            "名字", "値 é 🚀");
    Message sent = tagged("paid", "body");
    sent.setKeys(List.of("order-1", "customer-2"));
    sent.setFlag(-42);
    properties.forEach(sent::putUserProperty);

    send(0, sent);

    MessageExt received = stored(0, 1).get(0);
    assertThat(received.getTopic()).isEqualTo(topic);
    assertThat(received.getTags()).isEqualTo("paid");
    assertThat(received.getKeys()).isEqualTo("order-1 customer-2");
    assertThat(received.getFlag()).isEqualTo(-42);
    assertThat(received.getProperties()).containsAllEntriesOf(properties);
  }

  @Test
  void brokerAddsTimesHostsChecksumAndCluster() throws Exception {
    createTopic(1);
    long before = System.currentTimeMillis();

    send(0, "body");

    MessageExt received = stored(0, 1).get(0);
    assertThat(received.getBornTimestamp()).isBetween(before, received.getStoreTimestamp());
    assertThat(received.getStoreTimestamp()).isLessThanOrEqualTo(System.currentTimeMillis());
    assertThat(received.getBornHostString()).isEqualTo(Server.HOST);
    assertThat(received.getStoreHost())
        .isEqualTo(new InetSocketAddress(Server.HOST, server.brokerPort()));
    assertThat(received.getBodyCRC()).isEqualTo(UtilAll.crc32(received.getBody()));
    assertThat(received.getProperty("CLUSTER")).isEqualTo(Server.CLUSTER);
    assertThat(received.getReconsumeTimes()).isZero();
  }

  @ParameterizedTest
  @EnumSource(names = {"ZLIB", "LZ4", "ZSTD"})
  void compressedBodyTravelsCompressedAndArrivesWhole(CompressionType type) throws Exception {
    createTopic(1);
    String body = "the same words again ".repeat(5000);
    DefaultMQProducer producer = compressingProducer(type);
    producer.start();

    producer.send(message(body));

    MessageExt received = stored(0, 1).get(0);
    assertThat(Bodies.of(received)).isEqualTo(body);
    assertThat(received.getStoreSize()).isLessThan(body.length() / 10);
    assertThat(MessageSysFlag.getCompressionType(received.getSysFlag())).isEqualTo(type);
  }

  /** The 4.9 producer takes its codec from a system property, as it is constructed. */
  private DefaultMQProducer compressingProducer(CompressionType type) {
    synchronized (MessageTest.class) {
      System.setProperty(MixAll.MESSAGE_COMPRESS_TYPE, type.name());
      DefaultMQProducer producer = clients.producer();
      System.clearProperty(MixAll.MESSAGE_COMPRESS_TYPE);
      return producer;
    }
  }
}
