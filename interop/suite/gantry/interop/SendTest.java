package gantry.interop;

import static gantry.interop.harness.Difference.differs;
import static gantry.interop.harness.Difference.onApache;
import static gantry.interop.harness.Difference.onGantry;
import static gantry.interop.support.Refusals.assertRefused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import gantry.interop.support.Admin;
import gantry.interop.support.Bodies;
import gantry.interop.support.Codes;
import gantry.interop.support.Scenario;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.MessageQueueSelector;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

class SendTest extends Scenario {
  private static final int MAX_BODY_BYTES = 4 << 20;

  @Test
  void syncSendReportsWhereTheMessageIsStored() throws Exception {
    createTopic(2);
    send(1, "first");

    SendResult result = producer().send(message("second"), queue(1));

    assertThat(result.getSendStatus()).isEqualTo(SendStatus.SEND_OK);
    assertThat(result.getMessageQueue()).isEqualTo(queue(1));
    assertThat(result.getQueueOffset()).isEqualTo(1);
    var stored = (MessageClientExt) stored(1, 2).get(1);
    assertThat(stored.getMsgId()).isEqualTo(result.getMsgId());
    assertThat(stored.getOffsetMsgId()).isEqualTo(result.getOffsetMsgId());
  }

  @Test
  void plainSendsSpreadOverTheWriteQueuesOnly() throws Exception {
    admin.putTopic(topic, 4, 3, Admin.READ_WRITE);

    var queueIds = new HashSet<Integer>();
    for (String body : Bodies.numbered("m", 24)) {
      queueIds.add(producer().send(message(body)).getMessageQueue().getQueueId());
    }

    assertThat(queueIds).containsExactlyInAnyOrder(0, 1, 2);
  }

  @Test
  void asyncSendsAreEachAcknowledgedWithTheirOwnOffset() throws Exception {
    createTopic(1);

    var acknowledgements = new HashMap<String, CompletableFuture<SendResult>>();
    for (String body : Bodies.numbered("m", 200)) {
      acknowledgements.put(body, sendAsync(message(body)));
    }

    for (MessageExt message : stored(0, 200)) {
      SendResult result = acknowledgements.get(Bodies.of(message)).get();
      assertThat(result.getQueueOffset()).isEqualTo(message.getQueueOffset());
    }
  }

  @Test
  void onewaySendsToOneQueueKeepTheirOrder() throws Exception {
    createTopic(1);
    String[] bodies = Bodies.numbered("m", 500);

    for (String body : bodies) {
      producer().sendOneway(message(body), queue(0));
    }

    List<String> stored = Bodies.of(stored(0, bodies.length));
    differs(
        onGantry(() -> assertThat(stored).containsExactly(bodies)),
        onApache(() -> assertThat(stored).containsExactlyInAnyOrder(bodies)));
  }

  @Test
  void batchIsStoredAsConsecutiveMessagesThatKeepTheirOwnProperties() throws Exception {
    createTopic(1);
    send(0, "before");
    List<Message> batch =
        List.of(
            new Message(topic, "red", "key-a", 1, "a".getBytes(UTF_8), true),
            new Message(topic, "blue", "key-b", 2, "b".getBytes(UTF_8), true));

    SendResult result = producer().send(batch);

    assertThat(result.getQueueOffset()).isEqualTo(1);
    List<MessageExt> stored = stored(0, 3).subList(1, 3);
    assertThat(stored)
        .extracting(Bodies::of, Message::getTags, Message::getKeys, Message::getFlag)
        .containsExactly(tuple("a", "red", "key-a", 1), tuple("b", "blue", "key-b", 2));
    assertThat(stored)
        .extracting(MessageExt::getMsgId)
        .containsExactly(result.getMsgId().split(","));
    assertThat(stored)
        .extracting(message -> ((MessageClientExt) message).getOffsetMsgId())
        .containsExactly(result.getOffsetMsgId().split(","));
  }

  @Test
  void selectorSendsReachTheChosenQueueInOrder() throws Exception {
    createTopic(4);
    MessageQueueSelector byOrderId = (queues, message, id) -> queues.get((int) id % queues.size());

    for (String step : List.of("placed", "paid", "shipped")) {
      producer().send(message("5 " + step), byOrderId, 5);
      producer().send(message("7 " + step), byOrderId, 7);
    }

    assertThat(Bodies.of(stored(1, 3))).containsExactly("5 placed", "5 paid", "5 shipped");
    assertThat(Bodies.of(stored(3, 3))).containsExactly("7 placed", "7 paid", "7 shipped");
  }

  @Test
  void bodyOfFourMebibytesIsDelivered() throws Exception {
    createTopic(1);
    byte[] body = new byte[MAX_BODY_BYTES];
    new Random(1).nextBytes(body);

    unrestrainedProducer().send(new Message(topic, body));

    assertThat(stored(0, 1).get(0).getBody()).isEqualTo(body);
  }

  @Test
  void bodyOverFourMebibytesIsRefusedAndTheProducerCarriesOn() throws Exception {
    createTopic(1);
    DefaultMQProducer producer = unrestrainedProducer();

    assertRefused(
        () -> producer.send(new Message(topic, new byte[MAX_BODY_BYTES + 1])),
        Codes.MESSAGE_ILLEGAL);

    assertThat(producer.send(message("small")).getQueueOffset()).isZero();
  }

  @Test
  void queueThatNeverExistedIsRefused() throws Exception {
    createTopic(2);

    assertRefused(() -> producer().send(message("m"), queue(99)), Codes.INVALID_PARAMETER);
  }

  private CompletableFuture<SendResult> sendAsync(Message message) throws Exception {
    var outcome = new CompletableFuture<SendResult>();
    var callback =
        new SendCallback() {
          @Override
          public void onSuccess(SendResult result) {
            outcome.complete(result);
          }

          @Override
          public void onException(Throwable failure) {
            outcome.completeExceptionally(failure);
          }
        };
    producer().send(message, callback);
    return outcome;
  }

  /** A producer that neither checks sizes nor compresses, so the broker sees the body as it is. */
  private DefaultMQProducer unrestrainedProducer() throws Exception {
    DefaultMQProducer producer = clients.producer();
    producer.setMaxMessageSize(Integer.MAX_VALUE);
    producer.setCompressMsgBodyOverHowmuch(Integer.MAX_VALUE);
    producer.start();
    return producer;
  }
}
