package gantry.interop.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.rocketmq.common.message.Message;

/** Message bodies as text. */
public final class Bodies {
  private Bodies() {}

  public static String of(Message message) {
    return new String(message.getBody(), UTF_8);
  }

  public static List<String> of(List<? extends Message> messages) {
    return messages.stream().map(Bodies::of).toList();
  }

  /** prefix-0, prefix-1 and so on. */
  public static String[] numbered(String prefix, int count) {
    return IntStream.range(0, count).mapToObj(i -> prefix + "-" + i).toArray(String[]::new);
  }
}
