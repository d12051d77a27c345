package gantry.interop;

import static gantry.interop.harness.Difference.differs;
import static gantry.interop.harness.Difference.onApache;
import static gantry.interop.harness.Difference.onGantry;
import static gantry.interop.support.Refusals.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.harness.Step;
import gantry.interop.support.Bodies;
import gantry.interop.support.Codes;
import gantry.interop.support.Scenario;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sends that Gantry cannot honour yet, and so must not store as ordinary messages. */
class UnsupportedSendTest extends Scenario {
  @ParameterizedTest
  @ValueSource(strings = {"DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS"})
  void delayedSendIsRefused(String property) throws Exception {
    createTopic(1);
    Message message = message("later");
    MessageAccessor.putProperty(message, property, "1");

    assertRefusedByGantryOnly(() -> producer().send(message));
  }

  @Test
  void transactionalSendIsRefused() throws Exception {
    createTopic(1);
    TransactionMQProducer producer = clients.transactionProducer();
    producer.setTransactionListener(new AlwaysCommit());
    producer.start();

    assertRefusedByGantryOnly(
        () -> {
          try {
            producer.sendMessageInTransaction(message("later"), null);
          } catch (MQClientException wrapper) {
            throw (Exception) wrapper.getCause();
          }
        });
  }

  private void assertRefusedByGantryOnly(Step send) throws Exception {
    differs(
        onGantry(
            () -> {
              assertRefused(send, Codes.MESSAGE_ILLEGAL, "not supported");
              assertThat(admin.endOffset(queue(0))).isZero();
            }),
        onApache(
            () -> {
              send.run();
              assertThat(Bodies.of(stored(0, 1))).containsExactly("later");
            }));
  }

  private static final class AlwaysCommit implements TransactionListener {
    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
      return LocalTransactionState.COMMIT_MESSAGE;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
      return LocalTransactionState.COMMIT_MESSAGE;
    }
  }
}
