package gantry.interop;

import static gantry.interop.support.Refusals.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;

import gantry.interop.support.Bodies;
import gantry.interop.support.Codes;
import gantry.interop.support.Puller;
import gantry.interop.support.Scenario;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The answers to single pulls, on which every kind of consumer is built. */
class PullTest extends Scenario {
  private Puller puller;

  @BeforeEach
  void storeThreeMessages() throws Exception {
    createTopic(1);
    send(0, "a", "b", "c");
    puller = clients.puller(group);
  }

  @Test
  void pullReturnsNoMoreThanAskedAndSaysWhereToGoOn() throws Exception {
    PullResult result = puller.pull(queue(0), "*", 1, 1);

    assertThat(Bodies.of(result.getMsgFoundList())).containsExactly("b");
    assertThat(result.getNextBeginOffset()).isEqualTo(2);
    assertThat(result.getMinOffset()).isZero();
    assertThat(result.getMaxOffset()).isEqualTo(3);
  }

  @Test
  void pullAtTheEndFindsNothingNew() throws Exception {
    PullResult result = puller.pull(queue(0), "*", 3, 32);

    assertThat(result.getPullStatus()).isEqualTo(PullStatus.NO_NEW_MSG);
    assertThat(result.getNextBeginOffset()).isEqualTo(3);
  }

  @Test
  void pullPastTheEndIsSentBackToIt() throws Exception {
    PullResult result = puller.pull(queue(0), "*", 100, 32);

    assertThat(result.getPullStatus()).isEqualTo(PullStatus.OFFSET_ILLEGAL);
    assertThat(result.getNextBeginOffset()).isEqualTo(3);
  }

  @Test
  void pullThatMatchesNothingMovesPastWhatItScanned() throws Exception {
    PullResult result = puller.pull(queue(0), "absent", 0, 32);

    assertThat(result.getPullStatus()).isEqualTo(PullStatus.NO_MATCHED_MSG);
    assertThat(result.getNextBeginOffset()).isEqualTo(3);
  }

  @Test
  void pullFromAQueueThatNeverExistedIsRefused() {
    assertRefused(() -> puller.pull(queue(99), "*", 0, 32), Codes.INVALID_PARAMETER);
  }
}
