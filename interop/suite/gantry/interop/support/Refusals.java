package gantry.interop.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import gantry.interop.harness.Step;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;

/** Assertions on the ways in which a call is turned down. */
public final class Refusals {
  private Refusals() {}

  /** The broker's own answer reaches the caller, with this code and these words. */
  public static void assertRefused(Step call, int code, String... words) {
    MQBrokerException refusal = refusalOf(call);
    assertThat(refusal.getResponseCode()).as(refusal.getMessage()).isEqualTo(code);
    assertThat(words).allSatisfy(word -> assertThat(refusal.getErrorMessage()).contains(word));
  }

  /** As above, for any code that a producer gives up on; a retried one would bury the words. */
  public static void assertRefusedForGood(Step call, String... words) {
    MQBrokerException refusal = refusalOf(call);
    assertThat(refusal.getResponseCode()).isIn(Codes.MESSAGE_ILLEGAL, Codes.INVALID_PARAMETER);
    assertThat(refusal.getErrorMessage()).contains(words);
  }

  /** The producer finds no queue to send to, and so never asks the broker. */
  public static void assertNoRoute(Step send) {
    assertThat(catchThrowableOfType(MQClientException.class, send::run))
        .hasMessageContaining("No route info");
  }

  private static MQBrokerException refusalOf(Step call) {
    MQBrokerException refusal = catchThrowableOfType(MQBrokerException.class, call::run);
    assertThat(refusal).as("the broker's refusal").isNotNull();
    return refusal;
  }
}
