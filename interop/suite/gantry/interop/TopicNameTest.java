package gantry.interop;

import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.support.Codes;
import gantry.interop.support.RawConnection;
import gantry.interop.support.Scenario;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The client checks names before it sends, so these requests are made by hand. */
class TopicNameTest extends Scenario {
  static Stream<String> badNames() {
    return Stream.of("has space", "has.dot", "../escape", "主题", "x".repeat(128));
  }

  @ParameterizedTest
  @MethodSource("badNames")
  void badNameIsRefused(String name) throws Exception {
    var request = RemotingCommand.createRequestCommand(Codes.UPDATE_TOPIC, null);
    Map.of(
            "topic", name,
            "defaultTopic", "TBW102",
            "readQueueNums", "1",
            "writeQueueNums", "1",
            "perm", "6",
            "topicFilterType", "SINGLE_TAG",
            "order", "false")
        .forEach(request::addExtField);

    try (var connection = new RawConnection(server)) {
      assertThat(connection.call(request).getCode()).isEqualTo(Codes.INVALID_PARAMETER);
    }
    assertThat(admin.topics()).doesNotContain(name);
  }
}
